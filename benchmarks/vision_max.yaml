# pdr_max beside its rivals and without its parts, on the data of vision.yaml. docs/explanation/results.md has the figures.
#   bin/snakemake --cores 2 all_tables --configfile benchmarks/vision_max.yaml
run: [vision_max, vision_max_rival, vision_max_parts]

datasets:
  cifar100_25: {path: results/data/cifar100-25}

methods:
  # Its first task then has as many image passes as pdr_max's. Its later tasks have more as they are.
  apr_as_long: {base: apr, first_epochs: 144}
  no_rotations: {base: pdr_max, rotations: false}
  last_stage_only: {base: pdr_max, pooled_stages: 1}
  no_stretch: {base: pdr_max, stretch: 1}
  no_disguises_in_loss: {base: pdr_max, disguised_share: 0}
  no_disguises_in_transport: {base: pdr_max, disguised_weight: 0}

studies:
  vision_max:
    <<: &small
      recipe: resnet_tiny
      dataset: cifar100_25
      settings: {train_per_class: 200, epochs: 12}
      orders: {cold5: cold5}
    seeds: [0, 1, 2]
    methods: [pdr, pdr_max]
    tables:
      from_pdr_max: {kind: paired, baseline: pdr_max, metrics: [a_last, a_inc]}

  vision_max_rival:
    <<: *small
    methods: [apr_as_long]

  vision_max_parts:
    <<: *small
    split: validation
    seeds: [100]
    methods:
      [ldc, pdr_max, no_rotations, last_stage_only, no_stretch, no_disguises_in_loss, no_disguises_in_transport]
