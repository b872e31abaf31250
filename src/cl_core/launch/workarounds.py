"""Everything that reaches into Snakemake's internals, as they are in 9.27. No option or hook offers any of it."""

import io
from collections.abc import Sequence
from contextlib import redirect_stderr
from dataclasses import replace
from pathlib import Path
from typing import Any

from cl_core.launch.agenda import STAGES
from cl_core.launch.display.handler import at_the_end
from cl_core.launch.flags import CommandOptions
from cl_core.launch.planned import PlannedAgenda
from cl_core.launch.printing import print_tables
from cl_core.store.steps import known_kinds


def options_of(words: Sequence[str]) -> CommandOptions:
    """A Snakefile sees these options only after all its rules are read."""
    from snakemake.cli import parse_args
    from snakemake.profiles import ProfileConfigFileParser

    with redirect_stderr(io.StringIO()):
        parser, given = parse_args(list(words))
    profiles = {}
    for file in map(Path, parser._default_config_files):
        with file.open() as stream:
            profiles[file] = ProfileConfigFileParser().parse(stream)
    forced = {*(given.forcerun or ()), *(given.targets if given.force else ())}
    draws = bool(given.dag or given.rulegraph or given.filegraph or given.d3dag)
    return CommandOptions(
        given.targets, forced, given.forceall, draws, given.touch or given.executor == "touch", profiles
    )


def attach(workflow: Any, agenda: PlannedAgenda) -> None:
    prepare, execute = workflow._prepare_dag, workflow.execute

    def with_stages(*arguments: Any, **options: Any) -> None:
        """A rule with wildcards cannot be a target, so one without takes its place."""
        targets = {STAGES if target in known_kinds() else target for target in workflow.dag_settings.targets}
        workflow.dag_settings = replace(workflow.dag_settings, targets=targets)
        prepare(*arguments, **options)

    def then_print(*arguments: Any, **options: Any) -> None:
        """`onsuccess` does not fire when there is nothing to do."""
        execute(*arguments, **options)
        if not workflow.dryrun:
            at_the_end(lambda: print_tables(agenda))

    def start(log: object) -> None:
        limit = workflow.scheduler.job_rate_limiter
        # Under a rate limit, each job that ends starts one more endless timer. A limit of the user's own is kept.
        if limit and (limit.max_jobs, limit.timespan) == (100, 1):
            workflow.scheduler.job_rate_limiter = None
        # They have chosen the jobs by now. Snakemake would also hold back each job that follows one of theirs.
        workflow.dag.untilrules = set()
        agenda.start(local=not workflow.non_local_exec)

    workflow._prepare_dag, workflow.execute = with_stages, then_print
    workflow.onstart(start)
    agenda.scheduled = lambda: (
        agenda.pending.keys() & {f"{x.name}/{x.wildcards.get('key')}" for x in workflow.dag.needrun_jobs()}
    )
