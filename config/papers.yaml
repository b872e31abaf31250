# Both papers' full studies. They need GPUs.
#   bin/snakemake --cores all --resources gpu=4 all_tables --configfile config/papers.yaml
# Name a study, table or figure in place of all_tables to pay for only its runs. Studies share all common steps.

keep_checkpoints: final
run:
  - pcgr_similar
  - pcgr_dissimilar
  - pcgr_ablation
  - pcgr_samples
  - pcgr_ratio
  - pcgr_sizes
  - pdr_cifar100
  - pdr_tinyimagenet
  - pdr_imagenet100
  - pdr_warm
  - pdr_alpha_cifar100
  - pdr_alpha_tinyimagenet
  - pdr_features
  - pdr_prototypes
  - frontier_cifar100

methods:
  acm_dissimilar: {base: acm, reuse_bias: 0.05, train_unused: false, epochs: 12}
  adapter_task_id: {base: adapter, routing: task_id}
  inscl_600: {base: inscl, replay_limit: 600}
  classifier_inversion: {base: pdr, decoder_loss: classifier}

studies:
  pcgr_similar:
    <<: &text {recipe: gpt2, needs_gpu: true, seeds: [0]}
    orders: &similar {similar_0: similar_0, similar_1: similar_1, similar_2: similar_2, similar_3: similar_3}
    groups: {similar: [similar_0, similar_1, similar_2, similar_3]}
    methods:
      [finetune, ewc, adapter, adapter_task_id, acm, o_lora, sapt, inscl, inscl_600, lamol_g, lamol_t, pcll, dcl, pcgr,
       multi]
    names: &variants {adapter_task_id: Adapter (task id), inscl_600: InsCL (600)}
    tables:
      pcgr_table1_similar: {kind: scores}
      pcgr_table7_similar: {kind: scores, columns: [order, metric]}
      table1_vs_paper: {kind: paper, source: pcgr_table1}
      table7_vs_paper: {kind: paper, source: pcgr_table7}
    figures:
      pcgr_figure2a: {kind: curve}

  pcgr_dissimilar:
    <<: *text
    orders: &dissimilar
      {dissimilar_0: dissimilar_0, dissimilar_1: dissimilar_1, dissimilar_2: dissimilar_2, dissimilar_3: dissimilar_3}
    groups: {dissimilar: [dissimilar_0, dissimilar_1, dissimilar_2, dissimilar_3]}
    methods:
      [finetune, ewc, adapter, adapter_task_id, acm_dissimilar, o_lora, sapt, inscl, inscl_600, lamol_g, lamol_t, pcll,
       dcl, pcgr, multi]
    names: {<<: *variants, acm_dissimilar: ACM}
    tables:
      pcgr_table1_dissimilar: {kind: scores}
      pcgr_table7_dissimilar: {kind: scores, columns: [order, metric]}
      table1_vs_paper: {kind: paper, source: pcgr_table1}
      table7_vs_paper: {kind: paper, source: pcgr_table7}
    figures:
      pcgr_figure2b: {kind: curve}

  pcgr_ablation:
    <<: *text
    orders: {<<: [*dissimilar, *similar]}
    groups:
      similar: [similar_0, similar_1, similar_2, similar_3]
      dissimilar: [dissimilar_0, dissimilar_1, dissimilar_2, dissimilar_3]
    methods: [pcgr, pcgr_no_pse, pcgr_no_prototype]
    tables:
      pcgr_table2: {kind: scores}
      from_pcgr: {kind: paired, baseline: pcgr}
      vs_paper: {kind: paper, source: pcgr_table2}

  pcgr_samples:
    <<: &first_orders {<<: *text, fwt: false, orders: {similar_0: similar_0, dissimilar_0: dissimilar_0}}
    methods: [pcgr, dcl, pcll, lamol_t]
    tables:
      pcgr_table3: {kind: diversity, methods: [pcll, dcl, pcgr]}
      pcgr_listings: {kind: samples, task: banking, orders: [dissimilar_0]}
      vs_paper: {kind: paper, source: pcgr_table3, methods: [pcll, dcl, pcgr]}

  pcgr_ratio:
    <<: *first_orders
    methods: [lamol_t, pcll, dcl, pcgr, multi]
    sweep: {replay_ratio: [0.05, 0.1, 0.2, 0.5, 0.8]}
    tables:
      pcgr_table4: {kind: scores, rows: [order, sweep], columns: [method], metrics: [ap]}
      vs_paper: {kind: paper, source: pcgr_table4}

  pcgr_sizes:
    <<: *first_orders
    methods: [lamol_t, pcll, dcl, pcgr]
    settings: {activation_checkpointing: true, mem_mb: 24000, runtime: 1440}
    sweep: {backbone: [openai-community/gpt2, openai-community/gpt2-medium, openai-community/gpt2-large]}
    tables:
      pcgr_table5: {kind: scores, rows: [order, sweep], columns: [method], metrics: [ap]}
      vs_paper: {kind: paper, source: pcgr_table5}

  pdr_cifar100:
    <<: &cifar100 {recipe: resnet18_cifar, dataset: cifar100, needs_gpu: true, seeds: [0, 1, 2, 3, 4]}
    orders: &cold {cold5: cold5_1993, cold10: cold10_1993, cold20: cold20_1993}
    methods: &all_vision [ewc, lwf, abd, r_dfcil, ccil, ssre, pass, fetril, ldc, pdr]
    tables:
      pdr_table1: {kind: scores}
      from_ldc: {kind: paired, baseline: ldc, methods: [pdr], metrics: [a_last, a_inc]}
      vs_paper: {kind: paper, source: pdr_table1}
    figures:
      pdr_figure4: {kind: time, orders: [cold10]}

  pdr_tinyimagenet:
    <<: &tinyimagenet {<<: *cifar100, recipe: resnet18_tinyimagenet, dataset: tinyimagenet}
    orders: *cold
    methods: *all_vision
    tables:
      pdr_table2: {kind: scores}
      vs_paper: {kind: paper, source: pdr_table2}

  pdr_imagenet100:
    <<: *cifar100
    recipe: resnet18_imagenet
    dataset: imagenet100
    orders: *cold
    methods: *all_vision
    tables:
      pdr_table3: {kind: scores}
      vs_paper: {kind: paper, source: pdr_table3}

  pdr_warm:
    <<: *cifar100
    orders: {warm5: warm5_1993, warm10: warm10_1993}
    methods: [ewc, lwf, abd, r_dfcil, pass, ldc, pdr]
    tables:
      pdr_warm_table: {kind: scores}
      vs_paper: {kind: paper, source: pdr_warm}

  pdr_alpha_cifar100:
    <<: [&alpha {orders: {cold10: cold10_1993}, methods: [pdr], sweep: {alpha: [1, 0.2, 0.1, 0.05]}}, *cifar100]
    tables:
      pdr_table4_cifar100: &by_alpha {kind: scores, rows: [sweep], columns: [metric]}
      vs_paper: {kind: paper, source: pdr_table4_cifar100}

  pdr_alpha_tinyimagenet:
    <<: [*alpha, *tinyimagenet]
    tables:
      pdr_table4_tinyimagenet: *by_alpha
      vs_paper: {kind: paper, source: pdr_table4_tinyimagenet}

  pdr_features:
    <<: *cifar100
    seeds: [0]
    orders: {cold10: cold10_1993}
    stop_after: 2
    methods: [classifier_inversion, pdr]
    figures:
      pdr_figure2: {kind: features}

  pdr_prototypes:
    <<: *cifar100
    orders: {cold10: cold10_1993}
    methods: [ncm, ldc, pdr]
    prototype_error: true
    figures:
      pdr_figure5: {kind: prototype_error}

  # Past the papers. The aim is APR's published 57.9 and 70.0.
  frontier_cifar100:
    <<: *cifar100
    seeds: [0, 1, 2]
    orders: {cold10: cold10_1993}
    methods: [ldc, pdr, apr, pdr_max]
    tables:
      frontier_gains: {kind: paired, baseline: pdr_max, metrics: [a_last, a_inc]}
    figures:
      frontier_time: {kind: time}
