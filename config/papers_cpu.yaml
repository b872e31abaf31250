# Both papers on their own data, under recipes that a laptop's CPU can finish. docs/explanation/results.md has the figures.
#   bin/snakemake --cores all --resources gpu=4 all_tables --configfile config/papers_cpu.yaml
# Name one study in place of all_tables, or add --config 'only={seeds: [0]}', to pay for less.

keep_checkpoints: final
run: [pdr_on_a_cpu, pdr_max_on_a_cpu, pcgr_on_a_cpu]

recipes:
  resnet18_cpu:
    base: resnet18_cifar
    width: 32
    stem_pool: true
    autoaugment: false
    batch_size: 64
    first_epochs: 30
    epochs: 10
    first_milestones: [0.6, 0.85]
    milestones: [0.6, 0.9]
    head_scale: 8
    adapter_views: 2
    # From the paper's Table 4. In so few steps, 0.05 leaves the images without a class.
    alpha: 0.2
    decoder_width: 128
    decoder_steps: 200
    decoder_batch_size: 100
    mem_mb: 4000
    jobs_per_gpu: 4

  distilgpt2_cpu:
    base: gpt2
    backbone: distilbert/distilgpt2
    prompt: "{task}:"
    train_examples: 512
    epochs: 1
    lr: 6e-4
    # Two thirds of dstc8 have no slot, and so short a run cannot do without their pseudo-samples.
    drop_slotless: false

tasks:
  # A task has 512 examples, which cannot teach 77 or 150 intents.
  banking20: {base: banking, labels: 20}
  clinc20: {base: clinc, labels: 20}

methods:
  closed_form: {base: pdr_plus, drift: closed_form}
  pdr_max: {first_stretch: 0.5, stretch: 1, disguised_share: 0.5, disguised_pool: 2000, fit_disguised: 2000}

studies:
  pdr_on_a_cpu:
    <<: &cifar100 {recipe: resnet18_cpu, dataset: cifar100, orders: {cold10: cold10_1993}}
    seeds: [0, 1, 2]
    prototype_error: true
    methods: [ncm, ldc, pdr, oracle, closed_form, pdr_plus]
    names: {ncm: Stale prototypes, closed_form: PDR+ on unchanged images}
    tables:
      from_ldc: {kind: paired, baseline: ldc, metrics: [a_last, a_inc]}
      from_closed_form: {kind: paired, baseline: closed_form, methods: [pdr_plus], metrics: [a_last, a_inc]}
    figures:
      prototype_error: {kind: prototype_error}

  # It trains its own encoders, so it has one seed.
  pdr_max_on_a_cpu:
    <<: *cifar100
    methods: [pdr_max]

  pcgr_on_a_cpu:
    recipe: distilgpt2_cpu
    # Half of the paper's first dissimilar order, with RNNLG's hotels for its longer laptops.
    orders: {six: [dstc8, clinc20, banking20, atis_slot, rnnlg_hotel, sgd_events_nlg]}
    seeds: [0]
    fwt: false
    methods: [finetune, lamol_t, pcgr, pcgr_no_pse, pcgr_no_prototype, pcgr_plus, multi]
    names: {banking20: Banking (20 intents), clinc20: CLINC (20 intents)}
    caption: Six of the paper's tasks, with 20 intents each of Banking and CLINC.
    tables:
      from_pcgr: {kind: paired, baseline: pcgr}
    figures:
      text_curve: {kind: curve}
