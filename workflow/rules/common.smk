import sys
from pathlib import Path

from cl_core.plan.agenda import OUTPUT_VARIABLE, open_agenda
from cl_core.report.printing import print_tables

# cl_core reads the YAML itself, to keep labels such as 007 as text and to give line numbers.
agenda = open_agenda(
    Path(workflow.basedir),
    workflow.config_settings.configfiles,
    workflow.config_settings.config,
    workflow.is_main_process,
)


envvars:
    OUTPUT_VARIABLE,


wildcard_constraints:
    key="[^/]+",


onstart:
    agenda.start(local=not workflow.non_local_exec)


onsuccess:
    print_tables(agenda.output, agenda.studies, sys.stdout)


# With nothing to do, onsuccess does not fire. Standard output stays free for --dag and the like.
if not agenda.stale:
    print_tables(agenda.output, agenda.studies, sys.stderr)
