"""A paper's printed values beside ours. They meet only here, and only for runs that are the paper's experiment."""

from cl_core.config.views import PaperTable
from cl_core.plan.model import MethodSummary, StudyPlan
from cl_core.report.captions import about_the_data, notes
from cl_core.report.family import reporter_of
from cl_core.report.printed import REAL, is_printed_method
from cl_core.report.scores.results import Results, Row, spread
from cl_core.report.tables.render import Cell, Table
from cl_core.report.tables.scores import format_spread


def paper_table(results: Results, name: str, view: PaperTable) -> Table:
    study, printed = results.study, results.study.printed[view.source]
    shipped = {method.shipped for method in study.methods.values()} | {REAL}
    own = reporter_of(study).own_rows(results, {entry["metric"] for entry in printed})
    measured, digits = ([results.values_of(run) for run in study.runs], 2) if own is None else (own, 4)
    measured = [row for row in measured if not study.has_failed_replay(row["method"])]
    rows, data, remarks = [], [], []
    for entry in (entry for entry in printed if entry["method"] in shipped):
        ours = spread([row.get(entry["metric"]) for row in _comparable(study, entry, measured)])
        theirs = {key: float(entry[key]) if entry[key] else None for key in ("mean", "std")}
        difference = None if ours["mean"] is None else ours["mean"] - float(entry["mean"])
        place = {key: entry[key] for key in ("group", "method", "setting", "metric")}
        data.append(
            place
            | {"printed_mean": theirs["mean"], "printed_std": theirs["std"]}
            | {f"our_{key}": value for key, value in ours.items()}
            | {"difference": difference, "note": entry["note"]}
        )
        mark = "*" * bool(entry["note"])
        texts = [
            study.shown(entry["group"]),
            f"{study.shown(entry['method'])} {entry['setting'].partition(';')[0]}".strip(),
            results.study.measures.get(entry["metric"], entry["metric"]),
        ]
        texts += [format_spread(theirs, digits) + mark, format_spread(ours, digits), str(ours["n"])]
        rows.append([*map(Cell, texts), Cell("-" if difference is None else f"{difference:+z.{digits}f}")])
        remarks += [f"* {entry['note']}"] * bool(entry["note"])
    about = (
        f"Printed is the published value ({view.source}). Ours is the mean over n runs, and is shown only for runs "
        "with the paper's settings, data and task orders that were scored on test data."
    )
    below = notes(study, about, *dict.fromkeys(remarks), about_the_data(study), shows_scores=False)
    columns = ["Group", "Method", "Metric", "Printed", "Ours", "n", "Difference"]
    return Table(name, view.caption or "The paper's results beside ours.", columns, "lllrrrr", rows, data, below)


def _comparable(study: StudyPlan, entry: Row, measured: list[Row]) -> list[Row]:
    orders = entry["orders"].split()
    same_experiment = (study.paper_recipe, study.dataset or "", study.split) == (
        entry["recipe"],
        entry["dataset"],
        "test",
    )
    if not same_experiment or not set(orders) <= set(study.paper_orders):
        return []
    rows: list[Row] = []
    for order in orders:
        matching = [
            x for x in measured if x["order"] == order and _is_method(study.methods.get(x["method"]), entry, study)
        ]
        if not matching:
            return []
        # Two variants may both be the printed method. Counting both would count each run twice.
        rows += [row for row in matching if row["method"] == matching[0]["method"]]
    return rows


def _is_method(method: MethodSummary | None, entry: Row, study: StudyPlan) -> bool:
    if method is None:
        return entry["method"] == REAL and not any(x.departures for x in study.methods.values())
    return is_printed_method(method, entry)
