from cl_core.runtime.execute import run_spec

run_spec(snakemake.params.spec, snakemake.log[0], snakemake.threads)
