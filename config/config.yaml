# What runs. A file given with --configfile is laid over this one: mappings merge, and lists replace.
# docs/config.md lists every key. For the papers' own studies, add --configfile config/papers.yaml.

output: results
run: [quickstart_text, quickstart_vision]

studies:
  quickstart_text:
    recipe: gpt2_tiny
    settings: {epochs: 8}
    methods: [finetune, pcgr, multi]
    seeds: [0]
    orders:
      forward: [demo_intents, demo_slots, demo_reports]

  quickstart_vision:
    recipe: resnet_digits
    dataset: digits
    methods: [finetune, lwf, ncm, ldc, pdr, joint]
    seeds: [0]
    orders:
      warm: {first: 4, then: 3}
