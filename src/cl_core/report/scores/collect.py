"""Scores all runs of a study, after picking from its sweep on validation data."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from cl_core.errors import UserError
from cl_core.plan.model import StudyPlan
from cl_core.report.scores.results import ROW_KINDS, Results, Row, with_runs
from cl_core.report.scores.scoring import ScoredRun, Scorer


def collect(scorer: Scorer) -> tuple[Results, list[ScoredRun]]:
    """The points of a sweep that were not picked are never scored on test data."""
    rows: dict[str, list[Row]] = {kind: [] for kind in ROW_KINDS}
    rows["picks"] = _picks(scorer) if scorer.study.pick else []
    study = without_unpicked(scorer.study, rows["picks"])
    scored = [scorer.score_run(run) for run in study.runs]
    for run, details in zip(study.runs, scored, strict=True):
        found = {
            "scores": details.scores,
            "within": details.within,
            "runs": [details.metrics],
            "probes": details.probes,
            "single_task": [{"task": task, "score": x} for task, x in scorer.single_task_scores(run).items()],
            "diagnostics": details.diagnostics,
            "warnings": [{"warning": warning} for warning in details.warnings],
        }
        for kind, new in found.items():
            rows[kind] += [{"order": run.order, "method": run.method, "seed": run.seed} | row for row in new]
    return Results(study, scorer.store, rows), scored


def without_unpicked(study: StudyPlan, picks: Sequence[Row]) -> StudyPlan:
    dropped = {row["method"] for row in picks if not row["picked"]}
    trials = dict(Counter(method.base for method in study.methods.values())) if picks else {}
    return with_runs(replace(study, trials=trials), [run for run in study.runs if run.method not in dropped])


def _picks(scorer: Scorer) -> list[Row]:
    """One choice per method, over all its orders and seeds. A tie goes to the value that is listed first."""
    study, metric = scorer.study, str(scorer.study.pick)
    means = {}
    for name in (name for name, method in study.methods.items() if method.swept):
        values = [scorer.validation_metrics(run)[metric] for run in study.runs if run.method == name]
        if None in values:
            raise UserError(f"{metric} is undefined for {name}, so nothing can be picked by it. Change `pick`.")
        means[name] = fmean(values)
    rows = []
    for name, mean in means.items():
        rivals = [other for other in means if study.methods[other].base == study.methods[name].base]
        best = (min if metric == "forgetting" else max)(rivals, key=means.__getitem__)
        rows.append({"method": name, "metric": metric, "validation_mean": mean, "picked": name == best})
    return rows
