# SimpleCIL and RanPAC without its adapter on all of CIFAR-100, to set beside their published figures. It needs no GPU.
#   bin/snakemake --cores 2 frozen_vit_s --configfile benchmarks/frozen_cifar100.yaml
run: [frozen_vit_s, frozen_vit_b_fifth, frozen_vit_b]

studies:
  # The checkpoint of the published figures, with the preprocessing of RanPAC's code. It takes about eight hours of one CPU core.
  frozen_vit_b: &frozen
    recipe: vit_b16
    dataset: cifar100
    orders: {cold10: cold10_1993}
    methods: [simplecil, ranpac]
    settings: &as_published {preprocessing: uncropped, mean: [0, 0, 0], std: [1, 1, 1], precision: fp32}

  # The same on a fifth of the training images, and all test images. It takes a third of the time.
  frozen_vit_b_fifth:
    <<: *frozen
    settings: {<<: *as_published, train_per_class: 100}

  # The same pretraining at half the width and a quarter of the cost, with its publisher's preprocessing.
  frozen_vit_s:
    <<: *frozen
    settings: {encoder: "timm:vit_small_patch16_224.augreg_in21k", precision: fp32, threads: 1, mem_mb: 6000}
