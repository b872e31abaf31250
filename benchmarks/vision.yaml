# Every vision method on 25 of CIFAR-100's classes. docs/explanation/results.md has the figures, and says which classes.
#   bin/snakemake --cores 2 all_tables --configfile benchmarks/vision.yaml
run: [vision_methods, vision_drift]

datasets:
  cifar100_25: {path: results/data/cifar100-25}

methods:
  pass_pdr:
    {base: pass, drift: pdr, alpha: 1, decoder_steps: 100, decoder_batch_size: 64, decoder_lr: 0.002,
     adapter_epochs: 20, adapter_lr: 0.01}
  # About as many adapter steps as PDR takes.
  ldc_long: {base: ldc, adapter_epochs: 280}

studies:
  vision_methods:
    <<: &small
      recipe: resnet_tiny
      dataset: cifar100_25
      settings: {train_per_class: 200, epochs: 12}
      orders: {cold5: cold5}
    seeds: [0]
    methods:
      [finetune, ewc, lwf, ncm, sdc, adc, ldc, ldc_long, pdr, abd, r_dfcil, ccil, ssre, pass, pass_pdr, fetril, oracle,
       joint]
    figures:
      vision_time: {kind: time}

  vision_drift:
    <<: *small
    seeds: [0, 1, 2]
    methods: [ncm, ldc, pdr]
    prototype_error: true
    tables:
      from_ncm: {kind: paired, baseline: ncm, metrics: [a_last, a_inc]}
    figures:
      vision_prototypes: {kind: prototype_error}
      vision_features: {kind: features}
