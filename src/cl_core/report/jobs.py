"""The two jobs that end a study: scoring its runs, and writing its tables."""

import shutil
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from cl_core.plan.model import StudyPlan
from cl_core.report import render
from cl_core.report.freshness import mark_current
from cl_core.report.run_view import write_run_view
from cl_core.report.scoring import Row, Scorer
from cl_core.report.summary import summarise, summary_table
from cl_core.runtime.execute import logged
from cl_core.runtime.files import read_json, write_json, write_text
from cl_core.runtime.store import Store

ReportJob = Callable[[Path, Store, StudyPlan], None]


def run_report_job(job: ReportJob, spec: str, log: str) -> None:
    content = read_json(Path(spec))
    arguments = Path(content["output"]), Store(Path(content["store"])), StudyPlan.from_json(content["study"])
    sys.exit(logged(Path(log), content["study"]["name"], lambda say: job(*arguments)))


def score_study(output: Path, store: Store, study: StudyPlan) -> None:
    scorer, views = Scorer(store, study), output / "runs" / study.name
    shutil.rmtree(views, ignore_errors=True)
    results: dict[str, list[Row]] = {"scores": [], "runs": [], "single_task": [], "diagnostics": [], "warnings": []}
    for run in study.runs:
        scored = scorer.score_run(run)
        write_run_view(views / run.order / run.method / f"seed{run.seed}", run, scored, scorer)
        alone = [{"task": task, "score": scorer.task_score(step, task, run).score} for task, step in run.single_task.items()]
        warnings = [{"warning": warning} for warning in scored.warnings]
        for rows, new in zip(results.values(), [scored.scores, [scored.metrics], alone, scored.diagnostics, warnings], strict=True):
            rows += [{"order": run.order, "method": run.method, "seed": run.seed} | row for row in new]
    write_json(_results_file(output, study), results)


def write_tables(output: Path, store: Store, study: StudyPlan) -> None:
    results, folder = read_json(_results_file(output, study)), output / "tables" / study.name
    summary = summarise(study, results["runs"])
    for name, rows in (results | {"summary": summary}).items():
        _write_csv(folder / f"{name}.csv", rows)
    table = summary_table(study, summary, results["runs"], [*study.notes, *_condensed(results["warnings"])])
    for suffix, renderer in (("md", render.markdown), ("tex", render.latex), ("txt", render.plain)):
        write_text(folder / f"summary.{suffix}", renderer(table))
    mark_current(output, study)


def _condensed(warnings: Sequence[Row]) -> list[str]:
    """One line for the warnings of a method that differ only in their figures or task."""
    alike: dict[tuple[str, str], list[Row]] = {}
    for row in warnings:
        opening = " ".join([word for word in row["warning"].split() if word.isalpha()][:4])
        alike.setdefault((row["method"], opening), []).append(row)
    return [
        f"{first['method']}, {first['order']}, seed {first['seed']}: {first['warning']}"
        + (f" ({len(rest)} more like it in warnings.csv.)" if rest else "")
        for first, *rest in alike.values()
    ]


def _write_csv(path: Path, rows: list[dict[str, Any]]) -> None:
    import pandas as pd

    if rows:
        write_text(path, pd.DataFrame(rows).to_csv(index=False, lineterminator="\n"))
    else:
        path.unlink(missing_ok=True)


def _results_file(output: Path, study: StudyPlan) -> Path:
    return output / ".workflow" / "scores" / f"{study.name}.json"
