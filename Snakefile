from snakemake.utils import min_version

min_version("9.27")


include: "workflow/rules/common.smk"
include: "workflow/rules/step.smk"
include: "workflow/rules/data.smk"
include: "workflow/rules/text.smk"
include: "workflow/rules/vision.smk"
include: "workflow/rules/report.smk"


rule all_tables:
    """The tables and figures of every study that `run` lists, and the report."""
    default_target: True
    localrule: True
    input:
        rules.html_report.output,
        [agenda.receipt(f"score_study/{study}") for study in agenda.stale],
        [agenda.table("summary.md", study) for study in agenda.studies],
        agenda.untracked(),
