# One whole order of each of PCGR's two groups, at small scale.
#   bin/snakemake --cores 2 all_tables --configfile benchmarks/twelve_tasks.yaml
run: [twelve_tasks]
allow_failed_replay: true

methods:
  pcgr_fixed: {base: pcgr, latent_scale: 0.04, kl_free_nats: 8, kl_free_leak: 0, bag_of_words_weight: 0.3}

studies:
  twelve_tasks:
    recipe: gpt2_tiny
    settings: {epochs: 6, train_examples: 200, eval_examples: 48, replay_ratio: 0.4}
    fwt: false
    methods: [finetune, pcgr_fixed]
    orders: {similar_0: similar_0, dissimilar_0: dissimilar_0}
    groups: {similar: [similar_0], dissimilar: [dissimilar_0]}
