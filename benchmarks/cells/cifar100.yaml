# One cell of PDR's Table 1: LDC against PDR on CIFAR-100 in ten tasks, under one seed. Its goal on an H100 is 7 minutes.
#   bin/gpu-check --run cifar100
run: [cifar100_cell]

studies:
  cifar100_cell:
    recipe: resnet18_cifar
    dataset: cifar100
    needs_gpu: true
    # One job's loading and compiling then overlaps with another's steps.
    settings: {jobs_per_gpu: 3}
    orders: {cold10: cold10_1993}
    methods: [ldc, pdr]
