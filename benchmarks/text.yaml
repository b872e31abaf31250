# Every text method on four real tasks. docs/results.md has the figures.
#   bin/snakemake --cores 2 all_tables --configfile benchmarks/text.yaml
run: [text_methods, text_ablation]

tasks:
  clinc15: {base: clinc, labels: 15}
  banking12: {base: banking, labels: 12}

methods:
  adapter_task_id: {base: adapter, routing: task_id}

studies:
  text_methods:
    <<: &small {recipe: gpt2_tiny, settings: {epochs: 8, train_examples: 400}, seeds: [0]}
    orders: &two_orders
      first: [clinc15, rnnlg_restaurant, banking12, dstc8]
      second: [banking12, dstc8, clinc15, rnnlg_restaurant]
    methods:
      [finetune, ewc, adapter, adapter_task_id, acm, o_lora, sapt, inscl, lamol_g, lamol_t, pcll, dcl, pcgr,
       pcgr_no_pse, pcgr_no_prototype, pcgr_printed, multi]
    tables:
      text_by_order: {kind: scores, columns: [order], metrics: [ap]}
    figures:
      text_curve: {kind: curve, methods: [finetune, adapter, inscl, lamol_t, dcl, pcgr, multi]}

  text_ablation:
    <<: *small
    fwt: false
    prototype_error: true
    orders:
      <<: *two_orders
      third: [dstc8, clinc15, banking12, rnnlg_restaurant]
    methods: [pcgr, pcgr_no_pse, pcgr_no_prototype]
    tables:
      ablation_by_order: {kind: scores, columns: [order], metrics: [ap]}
      from_pcgr: {kind: paired, baseline: pcgr}
    figures:
      text_prototypes: {kind: prototype_error}
