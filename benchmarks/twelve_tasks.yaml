# The twelve shipped tasks whose upstream files we have had in full, each through its converter and a short training.
#   bin/snakemake --cores 2 all_tables --configfile benchmarks/twelve_tasks.yaml
run: [twelve_tasks]

studies:
  twelve_tasks:
    recipe: gpt2_tiny
    settings: {epochs: 2, train_examples: 200, eval_examples: 32}
    methods: [multi]
    orders:
      all:
        [rnnlg_tv, rnnlg_hotel, rnnlg_laptop, rnnlg_restaurant, e2enlg, sgd_events_nlg, banking, clinc, dstc8,
         atis_slot, mit_movie_eng, srl]
