# Every text method on four real tasks. docs/results.md has the figures.
#   bin/snakemake --cores 2 all_tables --configfile benchmarks/text.yaml
run: [text_methods, text_paired, text_plus_parts]

tasks:
  clinc15: {base: clinc, labels: 15}
  banking12: {base: banking, labels: 12}
  clinc8: {base: clinc, labels: [alarm, timer, weather, recipe, translate, traffic, spelling, calculator]}

methods:
  adapter_task_id: {base: adapter, routing: task_id}
  plus_choice_and_noise: {base: pcgr_plus, answer_weight: 0.5, replay_redraw: 0}

studies:
  text_methods:
    <<: &small {recipe: gpt2_tiny, settings: {epochs: 8, train_examples: 400}}
    orders: &two_orders
      first: [clinc15, rnnlg_restaurant, banking12, dstc8]
      second: [banking12, dstc8, clinc15, rnnlg_restaurant]
    methods:
      [finetune, ewc, adapter, adapter_task_id, acm, o_lora, sapt, inscl, lamol_g, lamol_t, pcll, dcl, pcgr,
       pcgr_printed, pcgr_plus, multi]
    tables:
      text_by_order: {kind: scores, columns: [order], metrics: [ap]}
    figures:
      text_curve: {kind: curve, methods: [finetune, adapter, inscl, lamol_t, pcgr, pcgr_plus, multi]}

  text_paired:
    <<: *small
    fwt: false
    prototype_error: true
    orders:
      <<: *two_orders
      third: [dstc8, clinc15, banking12, rnnlg_restaurant]
    methods: [pcgr, pcgr_plus, multi]
    tables:
      paired_by_order: {kind: scores, columns: [order], metrics: [ap]}
      from_pcgr: {kind: paired, baseline: pcgr}

  # The parts of pcgr_plus were chosen here. The ratio gives the first task as few samples as it has in the end above.
  text_plus_parts:
    recipe: gpt2_tiny
    settings: {epochs: 8, train_examples: 400, replay_ratio: 0.07}
    split: validation
    seeds: [100]
    fwt: false
    prototype_error: true
    orders:
      intents: [clinc15, banking12, clinc8]
    methods: [pcgr, plus_choice_and_noise, pcgr_plus, multi]
