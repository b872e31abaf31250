# Three methods on a pretrained model, sized for two cores. It has not been run yet.
#   bin/snakemake --cores 2 all_tables --configfile benchmarks/distilgpt2.yaml
run: [distilgpt2]
keep_checkpoints: final

tasks:
  clinc4: {base: clinc, labels: 4}
  banking4: {base: banking, labels: [card_arrival, change_pin, exchange_rate, request_refund]}

studies:
  distilgpt2:
    recipe: gpt2
    settings:
      backbone: distilbert/distilgpt2
      prompt: "{task}:"
      train_examples: 32
      eval_examples: 48
      epochs: 4
      lr: 3e-4
      replay_ratio: 0.5
      # Sixteen steps are too few to adapt to z at its full scale.
      latent_scale: 0.05
    fwt: false
    methods: [finetune, lamol_t, pcgr]
    orders:
      three: [clinc4, banking4, dstc8]
