# Whether each paper's own idea works here. docs/results.md has the figures, and the scripts that read these runs.
#   bin/snakemake --cores 2 all_tables --configfile benchmarks/ideas.yaml
run: [decoder_spread, gpt2_latent]

tasks:
  clinc15: {base: clinc, labels: 15}

datasets:
  cifar100_25: {path: results/data/cifar100-25}

methods:
  printed_loss: {base: pdr, alpha: 0.05, decoder_temperature: 1}
  papers_rate: {base: pdr, decoder_lr: 0.002}
  five_times_as_long: {base: pdr, decoder_steps: 1000}

studies:
  decoder_spread:
    recipe: resnet_tiny
    dataset: cifar100_25
    settings: {train_per_class: 200, epochs: 12}
    split: validation
    seeds: [100]
    orders: {cold5: cold5}
    stop_after: 2
    methods: [pdr, printed_loss, papers_rate, five_times_as_long]

  gpt2_latent:
    recipe: gpt2
    settings: {train_examples: 200, eval_examples: 64, epochs: 4}
    split: validation
    fwt: false
    orders: {one: [clinc15]}
    methods: [pcgr]
