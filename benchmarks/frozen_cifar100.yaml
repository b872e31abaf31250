# SimpleCIL and RanPAC without its adapter on all of CIFAR-100, to set beside their published figures. It needs no GPU.
#   bin/snakemake --cores 2 all_tables --configfile benchmarks/frozen_cifar100.yaml
run: [frozen_cifar100]

studies:
  frozen_cifar100:
    recipe: vit_b16
    dataset: cifar100
    settings: {encoder: "hf:google/vit-base-patch16-224", threads: 2}
    orders: {cold10: cold10_1993}
    methods: [simplecil, ranpac]
