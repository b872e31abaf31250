from cl_core.report.jobs import run_report_job, write_tables

run_report_job(write_tables, snakemake.params.spec, snakemake.log[0])
