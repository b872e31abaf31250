"""The Snakefile's one call."""

import gc
import os
import sys
from pathlib import Path
from typing import Any

from cl_core.config.load import load_project
from cl_core.data.hub import downloading_into
from cl_core.errors import INTERRUPTED, UserError
from cl_core.launch.agenda import WORK_VARIABLE, Agenda
from cl_core.launch.display.handler import LogHandler
from cl_core.launch.flags import check_command
from cl_core.launch.owners import clear_dead_lock
from cl_core.launch.planned import PlannedAgenda
from cl_core.launch.workarounds import attach, options_of
from cl_core.plan.model import SCRATCH_FOLDER
from cl_core.plan.planner import make_plan


def open_agenda(workflow: Any) -> Agenda:
    """A fault in the config ends the process with its message alone."""
    if not workflow.is_main_process:
        # The YAML may have been edited since this job was queued, so it is not read.
        return Agenda(Path(os.fsdecode(bytes.fromhex(os.environ[WORK_VARIABLE]))))
    # Under Snakemake's own API, the process's arguments are not Snakemake's.
    words = sys.argv[1:] if "snakemake" in Path(sys.argv[0]).parts[-2:] else []
    options, given = options_of(words), workflow.config_settings
    # Planning makes millions of objects that stay, and each collection would go through them all.
    gc.disable()
    try:
        check_command(words, options.profiles)
        with downloading_into(SCRATCH_FOLDER / "hub" if workflow.output_settings.dryrun or options.draws else None):
            project = load_project(Path(workflow.basedir), given.configfiles, given.config)
            plan = make_plan(project)
        with plan.store.at_rest():
            agenda = PlannedAgenda(plan, options)
            for warning in agenda.warnings():
                print(f"Warning: {warning}", file=sys.stderr)
        attach(workflow, agenda)
        if LogHandler.active:
            LogHandler.active.follow(agenda)
        elif not options.draws and (steps := list(agenda.pending.values())):
            print(agenda.outlook(steps), file=sys.stderr)
    except (UserError, OSError) as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    finally:
        gc.freeze()
        gc.enable()
    # In hexadecimal, since Snakemake passes it on inside a shell command.
    os.environ[WORK_VARIABLE] = os.fsencode(agenda.work).hex()
    clear_dead_lock(Path(".snakemake"))
    return agenda
