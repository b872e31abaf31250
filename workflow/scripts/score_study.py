from cl_core.launch.report_jobs import run_report_job
from cl_core.report.jobs import score_study

run_report_job(score_study, snakemake.params.spec, snakemake.log[0])
