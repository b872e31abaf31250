from cl_core.launch.report_jobs import run_tracking_job

run_tracking_job(snakemake.params.spec, snakemake.log[0])
