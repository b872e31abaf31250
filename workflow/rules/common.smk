import sys
from pathlib import Path

from snakemake.settings.types import DeploymentMethod

from cl_core.plan.agenda import OUTPUT_VARIABLE, open_agenda
from cl_core.report.printing import print_tables

# cl_core reads the YAML itself, to keep labels such as 007 as text and to give line numbers.
agenda = open_agenda(
    Path(workflow.basedir),
    workflow.config_settings.configfiles,
    workflow.config_settings.config,
    workflow.is_main_process,
)

# Steps start through the shell, since `script:` would import Snakemake again in each job.
PYTHON = "python" if DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method else sys.executable
RUN_STEP = [PYTHON, "-P", str(Path(workflow.snakefile).parent.parent / "scripts" / "run_step.py")]


envvars:
    OUTPUT_VARIABLE,


wildcard_constraints:
    key="[^/]+",


onstart:
    # Under a rate limit, Snakemake 9.27 starts one more endless timer for each job that ends, and after a hundred jobs
    # they take a quarter of a core. Its command line cannot turn the default limit off. A limit of your own is kept.
    limit = workflow.scheduler.job_rate_limiter
    if limit and (limit.max_jobs, limit.timespan) == (100, 1):
        workflow.scheduler.job_rate_limiter = None
    agenda.start(local=not workflow.non_local_exec)


onsuccess:
    print_tables(agenda.output, agenda.studies, sys.stdout)


# With nothing to do, onsuccess does not fire. Standard output stays free for --dag and the like.
if not agenda.stale:
    print_tables(agenda.output, agenda.studies, sys.stderr)
