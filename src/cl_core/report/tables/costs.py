"""The table of costs that every study has."""

from collections.abc import Sequence
from statistics import fmean

from cl_core.config.views import CostTable
from cl_core.report.captions import notes, runs_counted, subject, timing_doubts
from cl_core.report.scores.results import Results, Row
from cl_core.report.tables.render import Cell, Table
from cl_core.report.tables.rows import Line, arranged, bound_note, marked
from cl_core.report.tables.scores import Cells
from cl_core.report.tables.summary import by_method

TIME_UNITS = (("s", 1), ("min", 60), ("h", 3600))
FLOP_UNITS = tuple((f"{prefix}FLOP", 1e3**power) for power, prefix in enumerate("kMGTPE", start=1))
MEANINGS = {
    "trained_parameters": "Trained counts the parameters that the last task's training updates.",
    "stored_bytes": "Kept is the size of all that a further task needs, including the whole network, frozen or not.",
    "train_flop": "Training counts the matrix products, convolutions and attention of all tasks, including those of "
    "any teacher, generator or decoder.",
    "inference_flop": "Inference counts the same for one input, after the last task.",
    "train_seconds": "Time is the total training time, in which work that methods share counts in full for each.",
    "peak_memory_bytes": "Memory is the peak use during training, on the GPU if there was one.",
}
UNMEASURED = "A dash marks a cost that was not yet measured when the run was computed."


def cost_table(results: Results, name: str, view: CostTable) -> Table:
    study, metrics = results.study, view.metrics or list(results.study.metrics)[:1]
    cells = Cells(results, ["group", "method", "metric"], metrics, view.digits)
    formats = _formats([results.values_of(run) for run in study.runs])
    lines, data = [], []
    for group, method, values in by_method(results):
        own = {cost: [row[cost] for row in values] for cost in formats}
        means = {cost: None if None in x else fmean(x) for cost, x in own.items()}
        shown = [_figure(means[cost], *formats[cost][1:]) for cost in view.costs]
        scores = [cells.at(group, method, metric, cells.usual_count) for metric in metrics]
        lines.append(Line((study.shown(group),), method, [Cell(marked(study, method)), *scores, *map(Cell, shown)]))
        scored = {metric: cells.row(group, method, metric)["mean"] for metric in metrics}
        data.append({"group": group, "method": method, "n": len(values)} | scored | means)
    about = [
        f"Values are means over {runs_counted(cells.usual_count)}.",
        *(MEANINGS[x] for x in view.costs if x in MEANINGS),
    ]
    about += [UNMEASURED] * any(row[cost] is None for row in data for cost in view.costs)
    about += [timing_doubts(results)] * ("train_seconds" in view.costs)
    columns = ["Method", *(study.measures[x] for x in metrics), *(formats[cost][0] for cost in view.costs)]
    rows, breaks = arranged(study, lines, view.sections, names_outer=True)
    caption, alignment = view.caption or f"Scores and costs {subject(study)}.", "l" + "r" * (len(columns) - 1)
    return Table(name, caption, columns, alignment, rows, data, notes(study, *about, bound_note(study)), breaks)


def _formats(rows: Sequence[Row]) -> dict[str, tuple[str, float, int]]:
    """For each cost its heading, its unit and its decimal places."""

    def scaled(title: str, cost: str, units: Sequence[tuple[str, float]], most: int) -> tuple[str, float, int]:
        largest = max(row[cost] or 0 for row in rows)
        name, size = next((x for x in units if largest < most * x[1]), units[-1])
        return f"{title} ({name})", size, 1

    return {
        "train_seconds": scaled("Time", "train_seconds", TIME_UNITS, 600),
        "peak_memory_bytes": ("Memory (GB)", 1e9, 1),
        "parameters": ("Params (M)", 1e6, 2),
        "stored_bytes": ("Kept (MB)", 1e6, 1),
        "trained_parameters": ("Trained (M)", 1e6, 2),
        "train_flop": scaled("Training", "train_flop", FLOP_UNITS, 2000),
        "inference_flop": scaled("Inference", "inference_flop", FLOP_UNITS, 2000),
    }


def _figure(value: float | None, unit: float, digits: int) -> str:
    if value is None:
        return "-"
    smallest = 10**-digits
    return f"<{smallest}" if 0 < value / unit < smallest / 2 else f"{value / unit:,.{digits}f}"
