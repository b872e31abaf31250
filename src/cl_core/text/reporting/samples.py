"""Tables of pseudo-samples: listings, and their diversity beside real data."""

from collections.abc import Sequence
from statistics import fmean

from cl_core.config.views import DiversityTable, SamplesTable
from cl_core.files import digest, read_jsonl
from cl_core.plan.model import Run
from cl_core.report.captions import notes, spread_sentence
from cl_core.report.printed import REAL
from cl_core.report.scores.results import Results, Row, spread
from cl_core.report.tables.render import Cell, Table
from cl_core.report.tables.scores import format_spread
from cl_core.store.records import kept_files
from cl_core.store.steps import SAMPLES, Ref
from cl_core.store.store import Store
from cl_core.text.kinds import TrainTask
from cl_core.text.reporting.examples import training_inputs

DISTINCT = {f"dist{n}": n for n in range(1, 5)}


def distinct(texts: Sequence[str], n: int) -> float:
    """As in PCLL's script: distinct n-grams of all texts in one stream, over the number of tokens."""
    tokens = " ".join(texts).split()
    return len(set(zip(*(tokens[start:] for start in range(n)), strict=False))) / len(tokens)


def last_samples(store: Store, run: Run) -> list[Row]:
    """The pseudo-samples that the run's last task was trained with."""
    if run.final_model is None:
        return []
    step = store.step(Ref[TrainTask](run.final_model)).parents.replay or run.final_model
    rows = read_jsonl(store.file(step, SAMPLES)) if SAMPLES in kept_files(store.record(step)) else []
    return [row for row in rows if row["status"] == "kept" and "target" in row]


def samples_table(results: Results, name: str, view: SamplesTable) -> Table:
    data = []
    for method in results.study.methods:
        for run in [run for run in results.runs(method) if view.task in list(run.tasks)[:-1]][:1]:
            samples = [row for row in last_samples(results.store, run) if row["task"] == view.task][: view.count]
            data += [
                {"method": method, "order": run.order, "input": x["input"], "target": x["target"]} for x in samples
            ]
    rows = [[Cell(results.study.shown(row["method"])), Cell(row["input"]), Cell(row["target"])] for row in data]
    about = (
        "These are the first pseudo-samples that each method kept for replay during its last task."
        + " There are none." * (not data)
    )
    caption = view.caption or f"Pseudo-samples of {results.study.shown(view.task)}."
    below = notes(results.study, about, shows_scores=False)
    return Table(name, caption, ["Method", "Input", "Answer"], "lpp", rows, data, below)


def diversity_rows(results: Results) -> list[Row]:
    """One row per order, method and seed. Dist-n falls as a corpus grows, so each task's are cut to one size."""
    models = [(run.order, run.method, run.seed, run.final_model) for run in results.study.runs]
    return results.store.derived(str(models[0][-1]), f"diversity {digest(models)[:16]}", lambda: _diversity(results))


def _diversity(results: Results) -> list[Row]:
    inputs: dict[tuple[str, int], dict[str, dict[str, list[str]]]] = {}
    for run in results.study.runs:
        for row in last_samples(results.store, run):
            by_method = inputs.setdefault((run.order, run.seed), {}).setdefault(row["task"], {})
            if not by_method and (real := training_inputs(results.store, run.final_model, row["task"])):
                by_method[REAL] = real
            by_method.setdefault(run.method, []).append(row["input"])
    rows = []
    for (order, seed), tasks in inputs.items():
        methods = [x for x in (*results.study.methods, REAL) if any(x in by_method for by_method in tasks.values())]
        shared = [by_method for by_method in tasks.values() if len(by_method) == len(methods)]
        for method in methods if shared else []:
            corpora = [by_method[method][: min(map(len, by_method.values()))] for by_method in shared]
            values = {metric: fmean(distinct(corpus, n) for corpus in corpora) for metric, n in DISTINCT.items()}
            rows.append({"order": order, "method": method, "seed": seed} | values)
    return rows


def diversity_table(results: Results, name: str, view: DiversityTable) -> Table:
    by_cell: dict[tuple[str, str], list[Row]] = {}
    for row in diversity_rows(results):
        by_cell.setdefault((row["order"], row["method"]), []).append(row)
    found = {
        key: {metric: spread([row[metric] for row in rows]) for metric in DISTINCT} for key, rows in by_cell.items()
    }
    rows, data = [], []
    for (order, method), cells in found.items():
        rivals = [other for (place, who), other in found.items() if place == order and who != REAL]
        best = {metric: max(other[metric]["mean"] for other in rivals) for metric in DISTINCT}
        shown = [
            Cell(format_spread(x, 4), method != REAL and len(rivals) > 1 and x["mean"] == best[metric])
            for metric, x in cells.items()
        ]
        names = (Cell(results.study.shown(x)) for x in (order, method))
        rows.append([*names, *shown, Cell(str(cells["dist1"]["n"]))])
        data += [{"order": order, "method": method, "metric": metric} | cell for metric, cell in cells.items()]
    about = (
        "Dist-k is the number of distinct k-grams per token in the inputs that were generated for the last task, "
        "averaged over the old tasks that every method has samples of. Each task's samples are cut to the same "
        "number for all rows."
    )
    about += " No task has usable samples from every method." * (not data)
    below = notes(results.study, about, spread_sentence(False), shows_scores=False)
    columns = ["Order", "Method", *(f"Dist-{n}" for n in DISTINCT.values()), "n"]
    return Table(name, view.caption or "Diversity of the pseudo-samples.", columns, "llrrrrr", rows, data, below)
