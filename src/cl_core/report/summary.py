"""Means and spreads over runs, and the table that shows them."""

import statistics
from collections.abc import Sequence
from typing import Any

from cl_core.errors import UserError
from cl_core.plan.model import StudyPlan
from cl_core.report.render import Cell, Table

Row = dict[str, Any]
HEADINGS = {
    "text": {"ap": "AP", "fwt": "FWT", "bwt": "BWT", "forgetting": "Forgetting"},
    "vision": {"a_last": "A_last", "a_inc": "A_inc", "forgetting": "Forgetting"},
}


def summarise(study: StudyPlan, runs: Sequence[Row]) -> list[Row]:
    found = {(row["order"], row["method"], row["seed"]): row for row in runs}
    rows = []
    for group, orders in study.groups.items():
        for method in study.methods:
            wanted = [(x.order, x.method, x.seed) for x in study.runs if x.method == method and x.order in orders]
            for missing in (key for key in wanted if key not in found):
                raise UserError(f"the run {missing} has no scores, and is never averaged away. Run the command again.")
            for metric in HEADINGS[study.family]:
                values = [found[key][metric] for key in wanted if found[key][metric] is not None]
                mean = statistics.fmean(values) if values else None
                std = statistics.stdev(values) if len(values) > 1 else None
                rows.append({"group": group, "method": method, "metric": metric, "mean": mean, "std": std, "n": len(values)})
    return rows


def summary_table(study: StudyPlan, summary: Sequence[Row], runs: Sequence[Row], warnings: Sequence[str]) -> Table:
    headings = HEADINGS[study.family]
    cells = {(row["group"], row["method"], row["metric"]): row for row in summary}
    rows = []
    for group, orders in study.groups.items():
        # A method that trains on old data is a bound, and does not compete for the bold type.
        rivals = [name for name, method in study.methods.items() if not method.reads_old_data]
        best = {metric: _best([cells[group, name, metric]["mean"] for name in rivals], metric) for metric in headings}
        for name in study.methods:
            own = [row for row in runs if row["method"] == name and row["order"] in orders]
            scores = [
                _cell(cells[group, name, metric], len(own), best[metric] if name in rivals else None) for metric in headings
            ]
            costs = [
                f"{statistics.fmean(row['stored_bytes'] for row in own) / 1e6:.1f}",
                f"{statistics.fmean(row['train_seconds'] for row in own):.0f}",
            ]
            rows.append([Cell(group), Cell(name), *scores, *map(Cell, [str(len(own)), *costs, _needs(study, name)])])
    columns = ["Group", "Method", *headings.values(), "n", "Stored MB", "Train s", "Needs"]
    return Table(study.name, _caption(study), columns, "ll" + "r" * (len(headings) + 3) + "l", rows, list(warnings))


def _best(means: list[float | None], metric: str) -> float | None:
    defined = [mean for mean in means if mean is not None]
    return (min if metric == "forgetting" else max)(defined) if len(defined) > 1 else None


def _cell(row: Row, runs: int, best: float | None) -> Cell:
    if row["mean"] is None:
        return Cell("-")
    text = f"{row['mean']:z.1f}" + (f" ± {row['std']:.1f}" if row["std"] is not None else "")
    text += f" (n = {row['n']})" if row["n"] != runs else ""
    return Cell(text, bold=best is not None and round(row["mean"], 1) == round(best, 1))


def _needs(study: StudyPlan, name: str) -> str:
    method = study.methods[name]
    needs = {"old data": method.reads_old_data, "task id": method.needs_task_id, "growth": method.grows}
    return ", ".join(need for need, applies in needs.items() if applies)


def _caption(study: StudyPlan) -> str:
    several_orders = any(len(orders) > 1 for orders in study.groups.values())
    over = "orders and seeds" if several_orders else "seeds"
    sentences = [
        study.caption,
        f"Scores on {study.split} data, averaged by task and not by item.",
        f"Mean ± sample standard deviation over n runs ({over}); one run has no spread.",
        _recipe_sentence(study),
    ]
    if any("{task}" in method.settings.get("prompt", "") for method in study.methods.values()):
        sentences.append("The prompt names the task, which gives every method the task's identity.")
    return " ".join(filter(None, sentences))


def _recipe_sentence(study: StudyPlan) -> str:
    changes = {name: [f"{key} = {value!r}" for key, value in x.departures.items()] for name, x in study.methods.items()}
    shared = [change for change in next(iter(changes.values())) if all(change in own for own in changes.values())]
    listed = shared + [
        f"{', '.join(own)} for {name}" for name in changes if (own := [x for x in changes[name] if x not in shared])
    ]
    if study.paper_recipe and not listed:
        return f"Recipe: {study.recipe}, the paper's."
    kind = "changed from the paper's" if study.paper_recipe else "a reduced recipe, not the paper's"
    return f"Recipe: {study.recipe}, {kind}" + (f" ({'; '.join(listed)})." if listed else ".")
