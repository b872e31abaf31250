"""Tables of means and spreads: a layout of the user's choice, and paired differences."""

import math
from collections.abc import Sequence

from cl_core.config.views import PairedTable, ScoresTable
from cl_core.plan.model import Run, change_of
from cl_core.report.captions import about_probes, notes, spread_sentence, subject
from cl_core.report.scores.probes import is_lower_better
from cl_core.report.scores.results import Results, Row, is_measured, spread
from cl_core.report.tables.render import Cell, Table
from cl_core.report.tables.rows import BOUND, Line, arranged, bound_note, marked

Key = tuple[tuple[str, str], ...]
"""A cell's place: a value for each dimension of its table."""


class Cells:
    """The mean and spread of the runs at each place."""

    def __init__(self, results: Results, dimensions: Sequence[str], metrics: Sequence[str], digits: int = 1) -> None:
        study, self.digits = results.study, digits
        probes = {(row["probe"], row["metric"]) for row in results.rows.get("probes", ())}
        self.losses = {"forgetting", *(change_of(probe) for probe, metric in probes if is_lower_better(metric))}
        """The measures that are better when lower."""
        members: dict[Key, dict[int, Run]] = {}
        for group, orders in study.groups.items():
            for run in (run for run in study.runs if run.order in orders):
                method = study.methods[run.method]
                place = {"group": group, "order": run.order, "sweep": ", ".join(method.swept.values()) or "-"}
                place["method"] = method.base if "sweep" in dimensions else run.method
                for metric in metrics:
                    key = tuple((dimension, (place | {"metric": metric})[dimension]) for dimension in dimensions)
                    members.setdefault(key, {})[id(run)] = run
        self.found: dict[Key, Row] = {}
        for key, runs in members.items():
            cell = self.found[key] = spread([results.values_of(run)[dict(key)["metric"]] for run in runs.values()])
            cell["orders"] = len({run.order for run in runs.values()})
            cell["competes"] = not any(study.methods[run.method].reads_old_data for run in runs.values())
        counts = [cell["n"] for cell in self.found.values() if cell["n"]]
        self.usual_count = max(counts, key=counts.count, default=0)

    def row(self, group: str, method: str, metric: str) -> Row:
        return self.found[("group", group), ("method", method), ("metric", metric)]

    def at(self, group: str, method: str, metric: str, usual_count: int) -> Cell:
        return self.shown((("group", group), ("method", method), ("metric", metric)), usual_count)

    def shown(self, key: Key, usual_count: int) -> Cell:
        cell = self.found.get(key)
        if cell is None or cell["mean"] is None:
            return Cell("-")
        contest = [part for part in key if part[0] != "method"]
        rivals = [
            round(other["mean"], self.digits)
            for place, other in self.found.items()
            if other["competes"] and other["mean"] is not None and all(part in place for part in contest)
        ]
        best = (min if dict(key)["metric"] in self.losses else max)(rivals, default=None)
        is_best = cell["competes"] and len(rivals) > 1 and round(cell["mean"], self.digits) == best
        return Cell(format_spread(cell, self.digits) + f" (n = {cell['n']})" * (cell["n"] != usual_count), is_best)

    def data(self) -> list[Row]:
        return [dict(key) | {name: cell[name] for name in ("mean", "std", "n")} for key, cell in self.found.items()]


def scores_table(results: Results, name: str, view: ScoresTable) -> Table:
    study, across = results.study, list(view.columns)
    across += [x for x in ("method", "metric") if x not in (*view.rows, *across)]
    cells = Cells(results, [*view.rows, *across], view.metrics or list(study.metrics)[:2], view.digits)
    keys = [key for key in cells.found if view.metrics or is_measured(study, dict(key)["metric"])]
    lefts = list(dict.fromkeys(key[: len(view.rows)] for key in keys))
    tops = list(dict.fromkeys(key[len(view.rows) :] for key in keys))

    def label(dimension: str, value: str) -> str:
        if dimension in ("metric", "sweep"):
            return study.measures[value] if dimension == "metric" else value
        return marked(study, value) if dimension == "method" else study.shown(value)

    rows = [
        [*(Cell(label(*x)) for x in left), *(cells.shown(left + x, cells.usual_count) for x in tops)] for left in lefts
    ]
    breaks: dict[int, str] = {}
    if "method" in view.rows:
        at = view.rows.index("method")
        lines = [Line(tuple(x[1] for x in left[:at]), left[at][1], row) for left, row in zip(lefts, rows, strict=True)]
        rows, breaks = arranged(study, lines, view.sections)
    # A dimension with one value says nothing in the heading of every column, unless it is the metric.
    telling = [at for at, dimension in enumerate(across) if dimension == "metric" or len({top[at] for top in tops}) > 1]
    headings = ["\n".join(" ".join(label(*top[at]).split()) for at in telling) or "Score" for top in tops]
    swept = ", ".join(dict.fromkeys(key for method in study.methods.values() for key in method.swept))
    columns = [*(swept if dimension == "sweep" else dimension.capitalize() for dimension in view.rows), *headings]
    several_orders = any(cell["orders"] > 1 for cell in cells.found.values())
    probes = about_probes(results) if set(view.metrics or ()) & set(map(change_of, study.probes)) else ""
    below = notes(study, spread_sentence(several_orders, cells.usual_count), bound_note(study), probes)
    caption, alignment = view.caption or f"Results {subject(study)}.", "l" * len(view.rows) + "r" * len(tops)
    return Table(name, caption, columns, alignment, rows, cells.data(), below, breaks)


def paired_table(results: Results, name: str, view: PairedTable, whole: Results) -> Table:
    """`whole` is the study before `view` narrowed it, since the baseline need not be among the methods shown."""
    from scipy.stats import t

    study = results.study
    data: list[Row] = []
    is_baseline = {
        x for x, method in whole.study.methods.items() if view.baseline == (method.base if study.pick else x)
    }
    baseline = {(run.order, run.seed): whole.values_of(run) for run in whole.study.runs if run.method in is_baseline}
    for group, orders in study.groups.items():
        for method in (method for method in study.methods if method not in is_baseline):
            pairs = [(results.values_of(run), baseline[run.order, run.seed]) for run in results.runs(method, orders)]
            for metric in view.metrics or list(study.metrics)[:1]:
                found = spread(
                    [own[metric] - other[metric] for own, other in pairs if None not in (own[metric], other[metric])]
                )
                low = high = None
                if found["std"] is not None:
                    half = t.ppf((1 + view.confidence) / 2, found["n"] - 1) * found["std"] / math.sqrt(found["n"])
                    low, high = found["mean"] - half, found["mean"] + half
                data.append({"group": group, "method": method, "metric": metric} | found | {"low": low, "high": high})
    rows = [
        [
            *map(Cell, [study.shown(row["group"]), marked(study, row["method"]), study.measures[row["metric"]]]),
            Cell("-" if row["mean"] is None else f"{row['mean']:+z.1f}"),
            Cell("-" if row["low"] is None else f"{row['low']:+z.1f} to {row['high']:+z.1f}"),
            Cell(str(row["n"])),
        ]
        for row in data
    ]
    about = (
        "Each difference is the mean over n pairs of runs with the same task order and seed, and has a Student t "
        "confidence interval if n is 2 or more."
    )
    bound = BOUND.partition(",")[0] + "." if any(study.methods[row["method"]].reads_old_data for row in data) else ""
    caption = view.caption or f"Difference from {whole.study.shown(view.baseline)} {subject(study)}."
    columns = ["Group", "Method", "Metric", "Difference", f"{view.confidence:.0%} interval", "n"]
    return Table(name, caption, columns, "lllrrr", rows, data, notes(study, about, bound))


def format_spread(row: Row, digits: int = 1) -> str:
    if row["mean"] is None:
        return "-"
    return f"{row['mean']:z.{digits}f}" + (f" ± {row['std']:.{digits}f}" if row["std"] is not None else "")
