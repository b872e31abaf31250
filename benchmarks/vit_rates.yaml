# Chooses the learning rates of `vit_tiny_cpu` on validation data: each method's published rate, or five times that.
#   bin/snakemake --cores 2 all_tables --configfile benchmarks/vit_rates.yaml

run: [vit_rates]

methods:
  l2p: {lr: 0.001875}
  l2p_fast: {base: l2p, lr: 0.009375}
  dual_prompt: {lr: 0.0028125}
  dual_prompt_fast: {base: dual_prompt, lr: 0.0140625}
  coda_prompt: {lr: 1e-3}
  coda_prompt_fast: {base: coda_prompt, lr: 5e-3}
  inflora: {lr: 5e-4}
  inflora_fast: {base: inflora, lr: 2.5e-3}
  sd_lora: {lr: 8e-3}
  sd_lora_fast: {base: sd_lora, lr: 4e-2}
  ease: {lr: 0.025}
  ease_fast: {base: ease, lr: 0.125}
  lora: &lora
    {base: slca, peft_rank: 10, peft_layers: query_value, classifier: head, optimiser: adam, lr: 5e-4,
     lr_decay: quarter_cosine, weight_decay: 0, first_weight_decay: 0}
  lora_fast: {<<: *lora, lr: 2.5e-3}

studies:
  vit_rates:
    recipe: vit_tiny_cpu
    dataset: cifar100
    orders: {cold10: cold10_1993}
    stop_after: 2
    split: validation
    seeds: [100]
    methods:
      [l2p, l2p_fast, dual_prompt, dual_prompt_fast, coda_prompt, coda_prompt_fast, inflora, inflora_fast, sd_lora,
       sd_lora_fast, ease, ease_fast, lora, lora_fast]
