# The usual baselines on a pretrained ViT, at a size that a laptop can finish. docs/explanation/results.md has the figures.
#   bin/snakemake --cores all --resources gpu=4 all_tables --configfile config/pretrained_cpu.yaml

run: [vit_on_a_cpu, ranpac_width]

methods:
  # One adapter for all tasks, under InfLoRA's optimiser and schedule.
  lora:
    {base: slca, peft_rank: 10, peft_layers: query_value, classifier: head, optimiser: adam, lr: 2.5e-3,
     lr_decay: quarter_cosine, weight_decay: 0, first_weight_decay: 0}
  dual_prompt_means: {base: dual_prompt, classifier: nearest_mean}

studies:
  vit_on_a_cpu:
    <<: &half {recipe: vit_tiny_cpu, dataset: cifar100, orders: {cold10: cold10_1993}, stop_after: 5}
    methods: [simplecil, ranpac, lora, l2p, dual_prompt, dual_prompt_means, coda_prompt, inflora, sd_lora, ease]
    names: {lora: Sequential LoRA, dual_prompt_means: DualPrompt with class means}
    caption: The first 50 classes of CIFAR-100 in five tasks, on a pretrained ViT-Ti/16.
    tables:
      by_class: {kind: classes, worst: 3}
    figures:
      vit_curve: {kind: curve}

  # The encoder's features are stored, so this costs seconds.
  ranpac_width:
    <<: *half
    methods: [simplecil, ranpac]
    seeds: [0, 1, 2]
    sweep: {ranpac_features: [100, 300, 1000, 3000]}
    names: {ranpac_features: Random features}
    figures:
      by_width: {kind: sweep, x: ranpac_features}
