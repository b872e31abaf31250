"""Tables of means and spreads: the summary, a layout of the user's choice, and paired differences."""

import math
from collections.abc import Sequence
from statistics import fmean

from cl_core.config.views import PairedTable, ScoresTable
from cl_core.plan.model import MethodSummary, Run
from cl_core.report.captions import caption, spread_sentence
from cl_core.report.render import Cell, Table
from cl_core.report.results import Results, Row, spread

Key = tuple[tuple[str, str], ...]
"""A cell's place: a value for each dimension of its table."""


def summary_table(results: Results, warnings: Sequence[str]) -> Table:
    study = results.study
    cells = _cells(results, ["group", "method", "metric"], list(results.metrics))
    rows = []
    for group, orders in study.groups.items():
        for name, method in study.methods.items():
            values = [results.values_of(run) for run in results.runs(name, orders)]
            if values:
                keys = [(("group", group), ("method", name), ("metric", metric)) for metric in results.metrics]
                scores = [_shown(cells, key, len(values)) for key in keys]
                stored, seconds = (fmean(row[cost] for row in values) for cost in ("stored_bytes", "train_seconds"))
                more = [str(len(values)), f"{stored / 1e6:.1f}", f"{seconds:.0f}", _needs(method)]
                rows.append([Cell(group), Cell(name), *scores, *map(Cell, more)])
    columns = ["Group", "Method", *results.metrics.values(), "n", "Stored MB", "Train s", "Needs"]
    text = caption(study, study.caption, spread_sentence(any(len(orders) > 1 for orders in study.groups.values())))
    return Table(study.name, text, columns, "ll" + "r" * (len(columns) - 3) + "l", rows, _data(cells), list(warnings))


def scores_table(results: Results, name: str, view: ScoresTable) -> Table:
    metrics = view.metrics or list(results.metrics)[:2]
    across = list(view.columns)
    across += [x for x in ("method", "metric") if x not in (*view.rows, *across)]
    cells = _cells(results, [*view.rows, *across], metrics)
    lefts = list(dict.fromkeys(key[: len(view.rows)] for key in cells))
    tops = list(dict.fromkeys(key[len(view.rows) :] for key in cells))
    counts = [cell["n"] for cell in cells.values() if cell["n"]]
    usual = max(counts, key=counts.count, default=0)

    def label(dimension: str, value: str) -> str:
        method = results.study.methods.get(value) if dimension == "method" else None
        return results.metrics[value] if dimension == "metric" else value + "†" * bool(method and method.reads_old_data)

    rows = [[*(Cell(label(*x)) for x in left), *(_shown(cells, left + top, usual) for top in tops)] for left in lefts]
    # A dimension with one value says nothing in the heading of every column, unless it is the metric.
    telling = [at for at, dimension in enumerate(across) if dimension == "metric" or len({top[at] for top in tops}) > 1]
    headings = ["\n".join(label(*top[at]) for at in telling) or "Score" for top in tops]
    swept = ", ".join(dict.fromkeys(key for method in results.study.methods.values() for key in method.swept))
    columns = [*(swept if dimension == "sweep" else dimension.capitalize() for dimension in view.rows), *headings]
    bound = "† reads old data, and does not compete for the bold type." * any("†" in row[0].text for row in rows)
    several_orders = any(cell["orders"] > 1 for cell in cells.values())
    text = caption(results.study, view.caption, spread_sentence(several_orders), f"n = {usual}.", bound)
    return Table(name, text, columns, "l" * len(view.rows) + "r" * len(tops), rows, _data(cells))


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
            for metric in view.metrics or list(results.metrics)[:1]:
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
            *map(Cell, [row["group"], row["method"], results.metrics[row["metric"]]]),
            Cell("-" if row["mean"] is None else f"{row['mean']:+z.1f}"),
            Cell("-" if row["low"] is None else f"{row['low']:+z.1f} to {row['high']:+z.1f}"),
            Cell(str(row["n"])),
        ]
        for row in data
    ]
    method = (
        f"Difference from {view.baseline} in n pairs of runs with the same order and seed, with a Student t interval."
    )
    columns = ["Group", "Method", "Metric", "Difference", f"{view.confidence:.0%} interval", "n"]
    return Table(name, caption(study, view.caption, method), columns, "lllrrr", rows, data)


def format_spread(row: Row, digits: int = 1) -> str:
    if row["mean"] is None:
        return "-"
    return f"{row['mean']:z.{digits}f}" + (f" ± {row['std']:.{digits}f}" if row["std"] is not None else "")


def _cells(results: Results, dimensions: Sequence[str], metrics: Sequence[str]) -> dict[Key, Row]:
    study = results.study
    members: dict[Key, dict[int, Run]] = {}
    for group, orders in study.groups.items():
        for run in (run for run in study.runs if run.order in orders):
            method = study.methods[run.method]
            place = {"group": group, "order": run.order, "sweep": ", ".join(method.swept.values()) or "-"}
            place["method"] = method.base if "sweep" in dimensions else run.method
            for metric in metrics:
                key = tuple((dimension, (place | {"metric": metric})[dimension]) for dimension in dimensions)
                members.setdefault(key, {})[id(run)] = run
    cells = {}
    for key, runs in members.items():
        cells[key] = spread([results.values_of(run)[dict(key)["metric"]] for run in runs.values()])
        cells[key]["orders"] = len({run.order for run in runs.values()})
        # A method that trains on old data is a bound, and does not compete for the bold type.
        cells[key]["competes"] = not any(study.methods[run.method].reads_old_data for run in runs.values())
    return cells


def _shown(cells: dict[Key, Row], key: Key, usual_count: int) -> Cell:
    cell = cells.get(key)
    if cell is None or cell["mean"] is None:
        return Cell("-")
    contest = [part for part in key if part[0] != "method"]
    rivals = [
        round(other["mean"], 1)
        for place, other in cells.items()
        if other["competes"] and other["mean"] is not None and all(part in place for part in contest)
    ]
    best = (min if ("metric", "forgetting") in key else max)(rivals) if cell["competes"] and len(rivals) > 1 else None
    count = f" (n = {cell['n']})" if cell["n"] != usual_count else ""
    return Cell(format_spread(cell) + count, bold=round(cell["mean"], 1) == best)


def _data(cells: dict[Key, Row]) -> list[Row]:
    return [dict(key) | {name: cell[name] for name in ("mean", "std", "n")} for key, cell in cells.items()]


def _needs(method: MethodSummary) -> str:
    needs = {"old data": method.reads_old_data, "task id": method.needs_task_id, "growth": method.grows}
    return ", ".join(need for need, applies in needs.items() if applies)
