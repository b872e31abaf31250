# A small real run of each track of config/tracks.yaml. docs/explanation/results.md has the figures.
#   bin/snakemake --cores 2 all_tables --configfile benchmarks/tracks.yaml
run: [small_exemplars, small_pretrained, small_chat, small_t5]

datasets:
  cifar100_25: {path: results/data/cifar100-25}

tasks:
  clinc4:
    base: clinc
    labels: [alarm, timer, weather, recipe]
    instruction: "Name the intent: alarm, timer, weather or recipe."
  banking4:
    base: banking
    labels: [card_arrival, change_pin, exchange_rate, request_refund]
    instruction: "Name the intent: card arrival, change pin, exchange rate or request refund."

studies:
  small_exemplars:
    <<: &images {dataset: cifar100_25, orders: {cold5: cold5}, task_aware: true}
    recipe: resnet_tiny
    settings: {train_per_class: 200, epochs: 12, buffer_offers: every_epoch}
    methods: [finetune, er, der_pp, icarl]

  small_pretrained:
    <<: *images
    recipe: pretrained_small
    settings: {train_per_class: 100}
    methods: [finetune, simplecil, ranpac, ranpac_adapter, slca, ncm, ldc]

  small_chat:
    recipe: chat_small
    settings: {train_examples: 32, eval_examples: 32}
    fwt: false
    methods: [zero_shot, finetune, lamol_t]
    orders: {two: [clinc4, banking4]}

  small_t5:
    recipe: t5_large
    settings:
      {backbone: google/flan-t5-small, precision: fp32, train_examples: 160, eval_examples: 100, batch_size: 8,
       max_input_words: 50}
    fwt: false
    methods: [zero_shot, finetune, o_lora]
    orders: {three: [agnews, amazon, SST-2]}
