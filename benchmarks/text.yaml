# Every text method on four real tasks. docs/explanation/results.md has the figures.
#   bin/snakemake --cores 2 all_tables --configfile benchmarks/text.yaml
run: [text_methods, text_plus_parts]

tasks:
  clinc15: {base: clinc, labels: 15}
  banking12: {base: banking, labels: 12}
  clinc8: {base: clinc, labels: [alarm, timer, weather, recipe, translate, traffic, spelling, calculator]}

methods:
  adapter_task_id: {base: adapter, routing: task_id}
  # With a scale for z that was set by hand for this backbone.
  pcll_fixed: {<<: &fixed {latent_scale: 0.04, kl_free_nats: 8, kl_free_leak: 0, bag_of_words_weight: 0.3}, base: pcll}
  dcl_fixed: {<<: *fixed, base: dcl, latent_scale: 0.3}
  pcgr_fixed: {<<: *fixed, base: pcgr}
  pcgr_printed_fixed: {<<: *fixed, base: pcgr_printed}
  plus_choice_and_noise: {base: pcgr_plus, answer_weight: 0.5, replay_redraw: 0}

studies:
  text_methods:
    recipe: gpt2_tiny
    settings: {epochs: 8, train_examples: 400}
    orders:
      first: [clinc15, rnnlg_restaurant, banking12, dstc8]
      second: [banking12, dstc8, clinc15, rnnlg_restaurant]
    methods:
      [finetune, ewc, adapter, adapter_task_id, acm, o_lora, sapt, inscl, lamol_g, lamol_t, pcll_fixed, dcl_fixed,
       pcgr_fixed, pcgr_printed_fixed, pcgr, pcgr_plus, multi]
    tables:
      text_by_order: {kind: scores, columns: [order], metrics: [ap]}

  # The parts of pcgr_plus were chosen here. The ratio gives the first task as few samples as it has in the end above.
  text_plus_parts:
    recipe: gpt2_tiny
    settings: {epochs: 8, train_examples: 400, replay_ratio: 0.07}
    split: validation
    seeds: [100]
    fwt: false
    orders:
      intents: [clinc15, banking12, clinc8]
    methods: [pcgr, plus_choice_and_noise, pcgr_plus, multi]
