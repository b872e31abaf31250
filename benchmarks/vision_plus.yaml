# pdr_plus beside its rivals and its own parts, on the data of vision.yaml. docs/results.md has the figures.
#   bin/snakemake --cores 2 all_tables --configfile benchmarks/vision_plus.yaml
run: [vision_plus]

datasets:
  cifar100_25: {path: results/data/cifar100-25}

methods:
  apr_shrink_4: {base: apr, correlation_shrink: 4}
  fecam_linear_head: {base: fecam, head: linear}
  plus_linear: {base: pdr_plus, drift: closed_form, random_features: 0}
  plus_no_residual: {base: pdr_plus, drift: closed_form, residual_weight: 0}
  plus_any_length: {base: pdr_plus, mahalanobis_unit: false}
  plus_no_decoder: {base: pdr_plus, drift: closed_form}
  plus_nearest_mean: {base: pdr_plus, classifier: nearest_mean}
  true_statistics: {base: pdr_plus, drift: oracle}

studies:
  vision_plus:
    recipe: resnet_tiny
    dataset: cifar100_25
    settings: {train_per_class: 200, epochs: 12}
    orders: {cold5: cold5}
    seeds: [0, 1, 2]
    methods:
      [ldc, pdr, fecam, fecam_linear_head, dpcr, apr, apr_shrink_4, pdr_plus, plus_any_length, plus_nearest_mean,
       plus_no_decoder, plus_linear, plus_no_residual, true_statistics]
    prototype_error: true
    tables:
      from_pdr_plus: {kind: paired, baseline: pdr_plus, metrics: [a_last, a_inc]}
