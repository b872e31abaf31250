# The comparisons that reviewers ask for today: replay buffers, pretrained encoders and instruction models. They need GPUs.
#   bin/snakemake --cores all --resources gpu=4 pretrained_cifar100 --configfile config/tracks.yaml

keep_checkpoints: final
run: [exemplars_cifar100, pretrained_cifar100, t5_standard, t5_long, chat_superni]

studies:
  exemplars_cifar100:
    <<: &cifar100 {dataset: cifar100, needs_gpu: true, seeds: [0, 1, 2], orders: {cold10: cold10_1993}}
    recipe: resnet18_cifar
    methods: [finetune, pdr, pdr_max, er, der_pp, icarl]
    sweep: {buffer_size: [500, 2000]}
    task_aware: true

  pretrained_cifar100:
    <<: *cifar100
    recipe: vit_b16
    methods: [finetune, simplecil, ranpac, ranpac_adapter, slca, ldc, pdr, pdr_plus]
    figures:
      pretrained_curve: {kind: curve}

  t5_standard:
    <<: &t5 {recipe: t5_large, needs_gpu: true, fwt: false, methods: [zero_shot, finetune, ewc, o_lora, inscl, multi]}
    orders: {standard_1: standard_1, standard_2: standard_2, standard_3: standard_3}

  t5_long:
    <<: *t5
    orders: {long_yelp: long_yelp, long_mnli: long_mnli, long_multirc: long_multirc}

  chat_superni:
    recipe: chat
    # SAPT's lengths. Some inputs end with their question, which a cut at the end would take away.
    settings: {max_input_words: 1024, max_tokens: 1074, cut_input: middle}
    needs_gpu: true
    fwt: false
    methods: [zero_shot, finetune, o_lora, sapt, lamol_t, pcgr, multi]
    orders: {superni_1: superni_1, superni_2: superni_2}
