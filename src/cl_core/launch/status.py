"""What is done, running, failed and left, and a table of the runs that have finished."""

from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from filelock import Timeout

from cl_core.launch.planned import PlannedAgenda
from cl_core.report import render
from cl_core.report.collect import collect
from cl_core.report.results import with_runs
from cl_core.report.score_tables import summary_table
from cl_core.report.scoring import Scorer
from cl_core.store.steps import AnyStep

STATES = ("done", "running", "failed", "left")


def status_text(agenda: PlannedAgenda) -> str:
    store, counts, details = agenda.store, Counter[tuple[str, str]](), []
    seconds: dict[object, list[float]] = defaultdict(list)
    for step in agenda.plan.steps.values():
        if step.id in agenda.pending:
            state, last_line = _state(agenda, step)
            counts[step.kind, state] += 1
            details += [f"{state}: {step.id}: {last_line}"] * (state != "left")
        elif store.is_finished(step.id):
            counts[step.kind, "done"] += 1
            for likeness in _likenesses(step):
                seconds[likeness].append(store.record(step.id)["seconds"])
    kinds = list(dict.fromkeys(kind for kind, _ in counts))
    rows = [[render.Cell(kind), *(render.Cell(str(counts[kind, state])) for state in STATES)] for kind in kinds]
    running = sum(count for (_, state), count in counts.items() if state == "running")
    table = render.Table("Steps", _time_to_go(agenda, seconds, running), ["Kind", *STATES], "lrrrr", rows, [])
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
    lines = [line for line in log.read_text(encoding="utf-8", errors="replace").splitlines() if line[2:3] == ":"]
    last_line = lines[-1][len("00:00:00 ") :] if lines else ""
    try:
        with agenda.store.lock(step.id).acquire(timeout=0):
            return "failed" if last_line.startswith("error:") else "left", last_line
    except Timeout:
        return "running", last_line


def _likenesses(step: AnyStep) -> list[object]:
    """From the closest likeness to the loosest."""
    parts = [part.class_path for part in step.parts]
    size = repr([getattr(step, group, None) for group in ("backbone", "network")])
    return [(step.kind, size, *parts, len(step.roles)), (step.kind, size)]


def _time_to_go(agenda: PlannedAgenda, seconds: dict[object, list[float]], running: int) -> str:
    if not agenda.pending:
        return "Nothing is left to compute."
    guesses = [
        next((fmean(seconds[x]) for x in _likenesses(step) if x in seconds), None) for step in agenda.pending.values()
    ]
    known = [guess for guess in guesses if guess is not None]
    if not known:
        return "No like step has finished yet, so there is no estimate of the time to go."
    minutes = sum(known) / 60 / max(1, running)
    span = f"{minutes:.0f} min" if minutes < 120 else f"{minutes / 60:.1f} h"
    unknown = f" That leaves out {len(guesses) - len(known)} steps unlike any that has finished." * (
        len(known) < len(guesses)
    )
    return f"About {span} to go at {max(1, running)} job(s) at a time, judged by like steps.{unknown}"
