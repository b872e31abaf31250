"""What is done, running, failed and left, and a table of the runs that have finished."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from cl_core.jobs.logs import messages
from cl_core.launch.planned import PlannedAgenda
from cl_core.plan.cost.estimates import Estimates
from cl_core.report.scores.collect import collect
from cl_core.report.scores.results import with_runs
from cl_core.report.scores.scoring import Scorer
from cl_core.report.tables import render
from cl_core.report.tables.summary import summary_table
from cl_core.store.steps import AnyStep

STATES = ("done", "running", "failed", "left")


def status_text(agenda: PlannedAgenda) -> str:
    store, counts, details = agenda.store, Counter[tuple[str, str]](), []
    for step in agenda.plan.steps.values():
        if step.id in agenda.pending:
            state, last_line = _state(agenda, step)
            counts[step.kind, state] += 1
            details += [f"{state}: {step.id}: {last_line}"] * (state != "left")
        elif store.is_finished(step.id):
            counts[step.kind, "done"] += 1
    kinds = list(dict.fromkeys(kind for kind, _ in counts))
    rows = [[render.Cell(kind), *(render.Cell(str(counts[kind, state])) for state in STATES)] for kind in kinds]
    table = render.Table("Steps", _time_to_go(agenda), ["Kind", *STATES], "lrrrr", rows, [])
    return render.plain(table) + "".join(f"{line}\n" for line in details)


def provisional_tables(agenda: PlannedAgenda) -> str:
    texts = []
    for study in agenda.plan.studies.values():
        finished = [run for run in study.runs if not agenda.left.behind([run])]
        whole = len(finished) == len(study.runs)
        title = study.name if whole else f"{study.name}: PROVISIONAL, from {len(finished)} of {len(study.runs)} runs"
        if finished and (whole or not study.pick):
            results, _ = collect(Scorer(agenda.store, with_runs(study, finished)))
            texts.append(render.plain(replace(summary_table(results, []), title=title)))
        else:
            texts.append(f"{title}\nNo table yet{', since the pick needs every run' if finished else ''}.\n")
    return "\n".join(texts)


def _state(agenda: PlannedAgenda, step: AnyStep) -> tuple[str, str]:
    log = Path(agenda.log(step.id))
    if not log.exists():
        return "left", ""
    last_line = ["", *messages(log)][-1]
    if agenda.store.is_being_made(step.id):
        return "running", last_line
    return "failed" if last_line.startswith("error:") else "left", last_line


def _time_to_go(agenda: PlannedAgenda) -> str:
    if not agenda.pending:
        return "Nothing is left to compute."
    return f"Time to go: {Estimates(agenda.plan).sentence(list(agenda.pending.values()))}"
