# Every text method on four real tasks. docs/results.md has the figures.
#   bin/snakemake --cores 2 all_tables --configfile benchmarks/text.yaml
run: [text_methods]

tasks:
  clinc15: {base: clinc, labels: 15}
  banking12: {base: banking, labels: 12}

methods:
  adapter_task_id: {base: adapter, routing: task_id}

studies:
  text_methods:
    recipe: gpt2_tiny
    settings: {epochs: 8, train_examples: 400}
    prototype_error: true
    orders:
      first: [clinc15, rnnlg_restaurant, banking12, dstc8]
    methods:
      [finetune, ewc, adapter, adapter_task_id, acm, o_lora, sapt, inscl, lamol_g, lamol_t, pcll, dcl, pcgr,
       pcgr_no_pse, pcgr_no_prototype, pcgr_printed, multi]
    figures:
      text_curve: {kind: curve, methods: [finetune, adapter, inscl, lamol_t, dcl, pcgr, multi]}
