from cl_core.launch.report_jobs import run_report_job
from cl_core.report.jobs import write_tables

run_report_job(write_tables, snakemake.params.spec, snakemake.log[0])
