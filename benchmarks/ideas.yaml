# Whether PCGR's prototypes and latent work on small studies. docs/explanation/results.md has the figures, and the scripts that read these runs.
#   bin/snakemake --cores 2 all_tables --configfile benchmarks/ideas.yaml
run: [pcgr_ablation]

tasks:
  clinc4: {base: clinc, labels: 4}
  clinc_a:
    base: clinc
    labels: [alarm, calories, date, gas_type, maybe, order_status, recipe, taxes]
  clinc_b:
    base: clinc
    labels: [apr, cancel, definition, goodbye, min_payment, pay_bill, reminder, tell_joke]
  clinc_c:
    base: clinc
    labels: [balance, car_rental, directions, greeting, mpg, payday, repeat, text]

studies:
  # At the end, each old task has 12 pseudo-samples for its 8 intents.
  pcgr_ablation:
    recipe: gpt2_tiny
    settings: {width: 96, epochs: 10, train_examples: 240, replay_ratio: 0.1}
    seeds: [0, 1, 2, 3, 4]
    fwt: false
    prototype_error: true
    orders: {intents: [clinc_a, clinc_b, clinc_c]}
    methods: [pcgr, pcgr_no_pse, pcgr_no_prototype, multi]
    tables:
      from_pcgr: {kind: paired, baseline: pcgr}

  # latent_over_time.py reads the rest.
  authors_latent:
    recipe: gpt2
    settings:
      {backbone: distilbert/distilgpt2, precision: fp32, prompt: 'In the "{task}" task:', latent_scale: 1,
       latent_size: 128, kl_per_token: false, kl_free_nats: 0, kl_free_leak: 0}
    split: validation
    seeds: [100]
    fwt: false
    orders: {one: [clinc]}
    methods: [pcgr]

  # Each of these two takes 100 steps.
  shipped_latent: &shipped
    recipe: gpt2
    settings: {precision: fp32, train_examples: 80}
    split: validation
    seeds: [100]
    fwt: false
    orders: {one: [clinc4]}
    methods: [pcgr, pcll, dcl, pcgr_plus]
  shipped_latent_chat: {<<: *shipped, recipe: chat_small, settings: {train_examples: 200}}
