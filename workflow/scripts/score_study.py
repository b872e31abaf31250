from cl_core.report.jobs import run_report_job, score_study

run_report_job(score_study, snakemake.params.spec, snakemake.log[0])
