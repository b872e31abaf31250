# The README's example under the recipe `gpt2`, on real data. docs/results.md has the figures.
#   bin/snakemake --cores 2 all_tables --configfile benchmarks/pretrained.yaml
# The CSV file is BANKING77's, which any study of the task `banking` downloads.
run: [tickets, tickets_recorded]
keep_checkpoints: final

tasks:
  triage:
    train: results/data/polyai/banking_data/train.csv
    input: text
    target: category
    labels: [age_limit, atm_support, change_pin, exchange_rate]
    underscores: spaces
  clinc4: {base: clinc, labels: 4}

studies:
  tickets:
    recipe: gpt2
    settings: {train_examples: 48, eval_examples: 64}
    methods: [pcgr, lamol_t, finetune]
    fwt: false
    orders:
      forward: [triage, clinc4, dstc8]
    figures:
      text_curve: {kind: curve}

  # Recording is emulated on a CPU, and slower there, so this one is smaller.
  tickets_recorded:
    recipe: gpt2
    settings: {train_examples: 32, eval_examples: 64, step_mode: recorded}
    methods: [pcgr]
    fwt: false
    orders:
      forward: [triage, clinc4]
