# Pretrained models, at a size that two cores can finish. docs/results.md has the figures.
#   bin/snakemake --cores 2 all_tables --configfile benchmarks/pretrained.yaml
run: [distilgpt2, smollm2_lora]
keep_checkpoints: final

tasks:
  clinc4: {base: clinc, labels: 4}
  banking4: {base: banking, labels: [card_arrival, change_pin, exchange_rate, request_refund]}

# The figures are from the paper's printed sampling, and not from that of its release.
recipes:
  gpt2: {top_k: 100, top_p: 0.9, temperature: 0.95, keep_unended: false, drop_slotless: false, shift_scale_floor: 0}

methods:
  o_lora: {lr: 2e-3}
  o_lora_long: {base: o_lora, epochs: 16}

studies:
  distilgpt2:
    recipe: gpt2
    settings: &small
      backbone: distilbert/distilgpt2
      precision: fp32
      adam_epsilon: 1e-8
      max_grad_norm: 5
      prompt: "{task}:"
      train_examples: 32
      eval_examples: 48
      epochs: 4
      lr: 3e-4
      replay_ratio: 0.5
      # Sixteen steps are too few to adapt to z at its full scale.
      latent_scale: 0.05
    fwt: false
    methods: [finetune, o_lora, o_lora_long, lamol_t, pcgr]
    orders:
      three: [clinc4, banking4, dstc8]

  # A Llama, of which only LoRA adapters train.
  smollm2_lora:
    recipe: gpt2
    settings: {<<: *small, backbone: HuggingFaceTB/SmolLM2-135M-Instruct, peft_rank: 8, lr: 2e-3}
    fwt: false
    methods: [finetune, pcgr]
    orders:
      two: [clinc4, banking4]
