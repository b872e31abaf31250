import sys
from pathlib import Path

from snakemake.settings.types import DeploymentMethod

# Steps start through the shell, since `script:` would import Snakemake again in each job.
PYTHON = "python" if DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method else sys.executable
# Absolute, so that a rule in any folder may use this one.
WORKFLOW = Path(workflow.snakefile).absolute().parent.parent
RUN_STEP = [PYTHON, "-P", str(WORKFLOW / "scripts" / "run_step.py")]


# What the rules of all steps share. No job uses it directly.
rule step:
    output:
        touch(receipt("step")),
    log:
        agenda.log(),
    priority: agenda.priority()
    threads: agenda.resource("threads")
    resources:
        gpu=agenda.resource("gpu"),
        mem_mb=agenda.resource("mem_mb"),
        runtime=agenda.resource("runtime"),
    params:
        command=[*RUN_STEP, agenda.spec()],
        # An earlier job may have gone on to make this step.
        made_ahead=agenda.log_if_made_ahead(),
    conda:
        str(WORKFLOW / "envs" / "cl-core.yaml")
    shell:
        "mv {params.made_ahead:q} {log:q} 2> /dev/null || {params.command:q} {log:q} {threads}"


rule stages:
    """Stands in for the rules of steps that the command names as targets."""
    input:
        agenda.stages(),
    localrule: True
