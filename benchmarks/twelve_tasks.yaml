# One whole order of each of PCGR's two groups, at small scale. docs/results.md has the figures.
#   bin/snakemake --cores 2 all_tables --configfile benchmarks/twelve_tasks.yaml
run: [twelve_tasks]

studies:
  twelve_tasks:
    recipe: gpt2_tiny
    settings: {epochs: 6, train_examples: 200, eval_examples: 48, replay_ratio: 0.4}
    fwt: false
    methods: [finetune, pcgr]
    orders: {similar_0: similar_0, dissimilar_0: dissimilar_0}
    groups: {similar: [similar_0], dissimilar: [dissimilar_0]}
