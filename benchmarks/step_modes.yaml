# Recorded steps against eager ones. Run it once in each mode, since the mode is in no key. docs/performance.md has the
# figures.
#   bin/snakemake --cores 2 all_tables --configfile benchmarks/step_modes.yaml --config output=results/eager
#   bin/snakemake --cores 2 all_tables --configfile benchmarks/step_modes.yaml benchmarks/recorded.yaml --config output=results/recorded
run: [quickstart_text, quickstart_vision, cifar_pdr, distilgpt2_pcgr]
data: results/data
keep_checkpoints: final
allow_failed_replay: true

tasks:
  clinc4: {base: clinc, labels: 4}
  banking4: {base: banking, labels: [card_arrival, change_pin, exchange_rate, request_refund]}
datasets:
  cifar100_25: {path: results/data/cifar100-25}

# The figures are from VAEs with a fixed scale, and decoders of one round.
recipes:
  gpt2_tiny: {<<: &mode {step_mode: eager}, latent_scale: 0.04, kl_free_nats: 8, kl_free_leak: 0, bag_of_words_weight: 0.3}
  gpt2:
    {<<: *mode, adam_epsilon: 1e-8, max_grad_norm: 5, top_k: 100, top_p: 0.9, temperature: 0.95, keep_unended: false,
     drop_slotless: false, shift_scale_floor: 0, latent_size: 128, kl_per_token: false, kl_free_nats: 0, kl_free_leak: 0}
  resnet_tiny: &images {<<: *mode, decoder_rounds: 1}
  resnet_digits: *images

studies:
  quickstart_text: {seeds: [0], settings: {width: 128, epochs: 8, train_examples: null, eval_examples: null}}
  quickstart_vision: {seeds: [0], recipe: resnet_digits}

  cifar_pdr:
    recipe: resnet_tiny
    dataset: cifar100_25
    settings: {train_per_class: 200, epochs: 12}
    orders: {cold5: cold5}
    methods: [pdr]

  distilgpt2_pcgr:
    recipe: gpt2
    settings:
      {backbone: distilbert/distilgpt2, precision: fp32, prompt: "{task}:", train_examples: 32, eval_examples: 48, epochs: 4,
       lr: 3e-4, replay_ratio: 0.5, latent_scale: 0.05}
    fwt: false
    methods: [pcgr]
    orders:
      three: [clinc4, banking4, dstc8]
