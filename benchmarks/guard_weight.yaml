# Chooses the weight of the guard, on validation data and under another seed. Put it after config/language_models.yaml.
run: [guard_weight]
studies:
  guard_weight:
    recipe: chat_small
    orders: {first: [banking8]}
    probes: [wikipedia]
    split: validation
    seeds: [1]
    fwt: false
    methods: [finetune, pcgr_guarded]
    sweep: {guard_weight: [0.3, 3]}
