# What a chat model loses of its general ability while it learns three tasks. docs/explanation/results.md has the figures.
#   bin/snakemake --cores 2 all_tables --configfile config/language_models.yaml

keep_checkpoints: final
run: [probes_on_a_cpu]

tasks:
  banking8: {base: banking, labels: 8}
  clinc8: {base: clinc, labels: 8}
  wikipedia: {base: wikipedia, limit: 64}
  piqa: {base: piqa, limit: 64, instruction: Say how to reach this goal.}

studies:
  probes_on_a_cpu:
    recipe: chat_small
    orders: {three: [banking8, clinc8, rnnlg_hotel]}
    probes: [wikipedia, piqa]
    fwt: false
    methods: [finetune, o_lora, er, pcgr, pcgr_plus, pcgr_guarded, task_arithmetic, ties, magmax]
    names: {wikipedia: Perplexity, piqa: PIQA}
    figures:
      probes: {kind: probes}
