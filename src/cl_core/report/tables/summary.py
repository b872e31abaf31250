"""The summary that every study has, and its result in one sentence."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean

from cl_core.plan.model import MethodSummary
from cl_core.report.captions import about_probes, notes, spread_sentence, subject
from cl_core.report.scores.results import Results, Row, is_measured
from cl_core.report.tables.render import Cell, Table
from cl_core.report.tables.rows import Line, arranged, bound_note, is_bound, marked
from cl_core.report.tables.scores import Cells, format_spread

MOST_IN_ONE_COLUMN = 3
COSTS = "Stored MB is the size of all that a method needs for a further task, and Train s its training time in seconds."
NEEDS = {
    "old data": "reads training data of earlier tasks (a number is the capacity of its buffer)",
    "task id": "is told each test example's task",
    "growth": "adds parameters with each task",
}


def summary_table(results: Results, warnings: Sequence[str]) -> Table:
    study, cells = results.study, Cells(results, ["group", "method", "metric"], list(results.study.metrics))
    headings = {metric: heading for metric, heading in study.metrics.items() if is_measured(study, metric)}
    # A paper has no room for a column that is empty throughout, as forgetting is after a single task.
    defined = [x for x in headings if any(row[x] is not None for row in map(results.values_of, study.runs))]
    full, compact, has_buffers = [], [], any(method.buffer for method in study.methods.values())
    if not study.probes and len(defined) + has_buffers > MOST_IN_ONE_COLUMN:
        defined = [x for x in defined if x != "forgetting"]
    elif study.probes:
        defined = [x for x in defined if x != "bwt"]
    for group, name, values in by_method(results):
        within, needs = (study.shown(group),), _needs(study.methods[name])
        stored, seconds = (fmean(row[cost] for row in values) for cost in ("stored_bytes", "train_seconds"))
        more = map(Cell, [str(len(values)), f"{stored / 1e6:.1f}", f"{seconds:.0f}", needs])
        scores = [cells.at(group, name, metric, len(values)) for metric in headings]
        full.append(Line(within, name, [Cell(study.shown(group)), Cell(study.shown(name)), *scores, *more]))
        scores = [cells.at(group, name, metric, cells.usual_count) for metric in defined]
        buffer = [Cell(study.methods[name].buffer or "-")] * has_buffers
        compact.append(Line(within, name, [Cell(marked(study, name)), *buffer, *scores]))
    several_orders, probes = any(len(orders) > 1 for orders in study.groups.values()), about_probes(results)
    columns = ["Group", "Method", *headings.values(), "n", "Stored MB", "Train s", "Needs"]
    rows, breaks = arranged(study, full, None)
    caption, alignment = study.caption or f"Results {subject(study)}.", "ll" + "r" * (len(columns) - 3) + "l"
    below = notes(study, spread_sentence(several_orders), COSTS, _about_the_needs(results), probes)
    table = Table(study.name, caption, columns, alignment, rows, cells.data(), below, breaks)
    rows, breaks = arranged(study, compact, None, names_outer=True)
    for_paper = replace(
        table,
        columns=["Method", *["Buffer"] * has_buffers, *(study.measures[metric] for metric in defined)],
        alignment="l" + "r" * (has_buffers + len(defined)),
        rows=rows,
        breaks=breaks,
        notes=notes(study, spread_sentence(several_orders, cells.usual_count), probes, bound_note(study)),
    )
    return replace(table, warnings=list(warnings), for_paper=for_paper)


def findings(results: Results) -> Iterator[str]:
    """For each group, the best method that reads no old data, and the next."""
    study, (metric, heading) = results.study, next(iter(results.study.metrics.items()))
    cells = Cells(results, ["group", "method", "metric"], [metric])
    for group, orders in study.groups.items():
        scored = {name: cells.row(group, name, metric) for name in study.methods if results.runs(name, orders)}
        rivals = [name for name in scored if not is_bound(study, name)] or list(scored)
        ranked = sorted((x for x in rivals if scored[x]["mean"] is not None), key=lambda x: -scored[x]["mean"])
        said = [f"{format_spread(scored[name])} for {study.shown(name)}" for name in ranked[:2]]
        where = f" in {study.shown(group)}" * (len(study.groups) > 1)
        if said:
            best = f"The {'best ' * (len(said) > 1)}{heading}{where} is {', followed by '.join(said)}"
            yield f"{best} (n = {scored[ranked[0]]['n']})."


def by_method(results: Results) -> Iterator[tuple[str, str, list[Row]]]:
    for group, orders in results.study.groups.items():
        for name in results.study.methods:
            if values := [results.values_of(run) for run in results.runs(name, orders)]:
                yield group, name, values


def _about_the_needs(results: Results) -> str:
    shown = [_needs(method) for method in results.study.methods.values()]
    meanings = [f"{need} {meaning}" for need, meaning in NEEDS.items() if any(need in own for own in shown)]
    return f"A method that needs {'; one that needs '.join(meanings)}." * bool(meanings)


def _needs(method: MethodSummary) -> str:
    needs = {"old data": method.reads_old_data, "task id": method.needs_task_id, "growth": method.grows}
    shown = ", ".join(need for need, applies in needs.items() if applies)
    return shown.replace("old data", f"old data ({method.buffer})") if method.buffer else shown
