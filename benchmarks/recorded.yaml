# Whole studies with recorded steps, also on a CPU.
#   bin/snakemake --cores 2 all_tables --configfile benchmarks/recorded.yaml
run: [quickstart_text, quickstart_vision, cifar_pdr, distilgpt2_pcgr]
# The mode is in no key, so a store that has these steps would not make them again.
output: results/recorded
data: results/data
keep_checkpoints: final

tasks:
  clinc4: {base: clinc, labels: 4}
  banking4: {base: banking, labels: [card_arrival, change_pin, exchange_rate, request_refund]}
datasets:
  cifar100_25: {path: results/data/cifar100-25}

recipes:
  gpt2_tiny: &mode {step_mode: recorded}
  gpt2: *mode
  resnet_tiny: *mode
  digits_drift: *mode

studies:
  cifar_pdr:
    recipe: resnet_tiny
    dataset: cifar100_25
    settings: {train_per_class: 200, epochs: 12}
    orders: {cold5: cold5}
    methods: [pdr]

  distilgpt2_pcgr:
    recipe: gpt2
    settings: {backbone: distilbert/distilgpt2, precision: fp32, train_examples: 32, eval_examples: 48, epochs: 4, lr: 3e-4}
    fwt: false
    methods: [pcgr]
    orders:
      two: [clinc4, banking4]
