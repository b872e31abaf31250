# What runs. A file given with --configfile is laid over this one: mappings merge, and lists replace.
# docs/reference/config.md lists every key. For the papers' own studies, add --configfile config/papers.yaml.

output: results
run: [quickstart_text, quickstart_vision]

studies:
  quickstart_text:
    recipe: gpt2_tiny
    settings: {width: 64, epochs: 6, train_examples: 300, eval_examples: 50}
    methods: [finetune, pcgr, multi]
    seeds: [0]
    fwt: false
    orders:
      forward: [demo_intents, demo_slots, demo_reports]

  quickstart_vision:
    recipe: digits_drift
    dataset: digits
    methods: [finetune, lwf, ncm, ldc, pdr, joint]
    seeds: [0]
    orders:
      warm: {first: 4, then: 3}
