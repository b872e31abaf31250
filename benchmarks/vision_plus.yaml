# Methods that keep covariances, on the data of vision.yaml. docs/explanation/results.md has the figures.
#   bin/snakemake --cores 2 all_tables --configfile benchmarks/vision_plus.yaml
run: [vision_plus]

datasets:
  cifar100_25: {path: results/data/cifar100-25}

studies:
  vision_plus:
    recipe: resnet_tiny
    dataset: cifar100_25
    settings: {train_per_class: 200, epochs: 12}
    orders: {cold5: cold5}
    seeds: [0, 1, 2]
    methods: [ldc, pdr, fecam, dpcr, apr]
