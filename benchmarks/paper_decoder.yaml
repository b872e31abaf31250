# One decoder of the paper's own size and length, for drift_error.py. docs/explanation/results.md has the figures.
#   bin/snakemake --cores 2 all_tables --configfile config/papers_cpu.yaml benchmarks/paper_decoder.yaml
run: [paper_decoder]
# The decoder is measured as it comes.
allow_failed_replay: true

methods:
  papers_size:
    {base: pdr, alpha: 0.05, decoder_width: 512, decoder_batch_size: 400, decoder_steps: null, decoder_rounds: 1}

studies:
  paper_decoder:
    recipe: resnet18_cpu
    dataset: cifar100
    orders: {cold10: cold10_1993}
    stop_after: 2
    prototype_error: true
    methods: [pdr, papers_size]
