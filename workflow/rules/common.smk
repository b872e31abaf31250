import sys
from pathlib import Path

from cl_core.launch.agenda import WORK_VARIABLE
from cl_core.launch.opening import open_agenda
from cl_core.launch.printing import print_tables

# cl_core reads the YAML itself, to keep labels such as 007 as text and to give line numbers.
agenda = open_agenda(
    Path(workflow.basedir),
    workflow.config_settings.configfiles,
    workflow.config_settings.config,
    workflow.is_main_process,
    workflow.output_settings.dryrun,
)
# A rule's input is the receipt of its parent in that role, while that parent is still to be made.
parent, receipt = agenda.parent, agenda.receipt_of_kind


def steps_behind(wildcards):
    return agenda.steps_behind(wildcards.key)


def scores_behind(wildcards):
    return agenda.scores_behind(wildcards.key)


def answer_forcing(wildcards):
    """An input function, since Snakemake sets these options only after it has read the rules."""
    agenda.answer_forcing(workflow.dag_settings.forcerun, workflow.dag_settings.forceall)
    return []


envvars:
    WORK_VARIABLE,


wildcard_constraints:
    key="[^/]+",


onstart:
    # Under a rate limit, Snakemake 9.27 starts one more endless timer for each job that ends, and after a hundred jobs
    # they take a quarter of a core. No option turns the default limit off. A limit of your own is kept.
    limit = workflow.scheduler.job_rate_limiter
    if limit and (limit.max_jobs, limit.timespan) == (100, 1):
        workflow.scheduler.job_rate_limiter = None
    agenda.start(local=not workflow.non_local_exec)


onsuccess:
    print_tables(agenda, sys.stdout)


# With nothing to do, onsuccess does not fire. Standard output stays free for --dag and the like.
if not agenda.stale:
    print_tables(agenda, sys.stderr)
