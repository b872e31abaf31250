# The peak memory of each rank while all weights of GPT-2 train. Each job's log ends with it.
#   bin/snakemake --cores 2 --until train_task --configfile benchmarks/ranks.yaml --config 'run=[sharded]' output=results/sharded
# The number of devices is in no key, so each study needs an output of its own.

run: [one]
studies:
  one: &study
    recipe: gpt2
    settings: &small {precision: fp32, train_examples: 24, epochs: 1, eval_examples: 4}
    methods: [finetune]
    fwt: false
    orders: {one: [demo_intents]}
  two: {<<: *study, settings: {<<: *small, devices_per_job: 2}}
  sharded: {<<: *study, settings: {<<: *small, devices_per_job: 2, sharded: true}}
