# Whether a few cached views change LDC's result. docs/explanation/performance.md has the figures.
#   bin/snakemake --cores 2 all_tables --configfile benchmarks/adapter_views.yaml
run: [adapter_views]

datasets:
  cifar100_25: {path: results/data/cifar100-25}

studies:
  adapter_views:
    recipe: resnet_tiny
    dataset: cifar100_25
    settings: {train_per_class: 200, epochs: 12, adapter_epochs: 20, adapter_lr: 0.01}
    orders: {cold5: cold5}
    seeds: [0, 1, 2]
    methods: [ldc]
    sweep: {adapter_views: [null, 3]}
    prototype_error: true
    tables:
      from_fresh_views: {kind: paired, baseline: ldc (adapter_views=null), metrics: [a_last, a_inc]}
