"""The commands that see a whole study. Snakemake sees only the work that is left."""

import argparse
import sys
from dataclasses import replace

from cl_core.cli.arguments import project_of
from cl_core.config.families import families
from cl_core.data.hub import downloading_into
from cl_core.launch.planned import PlannedAgenda
from cl_core.launch.status import provisional_tables, status_text
from cl_core.plan.model import SCRATCH_FOLDER
from cl_core.plan.planner import make_plan
from cl_core.report.captions import about_the_data
from cl_core.use.debugging import debug_case, find_case
from cl_core.use.family import tools_of


def check(arguments: argparse.Namespace) -> None:
    """Check the data of the studies without training anything.

    The command reads the data, and prints the size of each split, some examples and all warnings.
    """
    with downloading_into(SCRATCH_FOLDER / "hub"):
        plan = make_plan(project_of(arguments))
        for study in plan.studies.values():
            probes = [step for run in study.runs for _, _, step in run.probes]
            wanted = plan.behind([*probes, *(step for run in study.runs for _, step in run.evaluations)])
            steps = [step for step in plan.steps.values() if step.id in wanted]
            print(f"Study {study.name}. {about_the_data(replace(study, cautions=[]))}")
            print(*tools_of(families()[study.family]).describe(plan, study, steps, arguments.pictures), "", sep="\n")
            print("\n".join(f"Warning: {note}" for note in study.notes) or "No warnings.", end="\n\n")


def status(arguments: argparse.Namespace) -> None:
    """Show which work is finished, running, failed or still to do."""
    agenda = PlannedAgenda(make_plan(project_of(arguments)))
    print(status_text(agenda))
    if arguments.table:
        print(provisional_tables(agenda))


def debug(arguments: argparse.Namespace) -> None:
    """Run one step in this process, so that you can debug it.

    The step's output goes to the screen, breakpoints work, and an exception opens a post-mortem debugger. Nothing is
    stored.
    """
    project = project_of(arguments)
    if not debug_case(find_case(arguments.step, project.config.output, lambda: make_plan(project))):
        sys.exit(1)
    print("The step ran to its end. Nothing was stored.")
