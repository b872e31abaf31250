"""A run's scores on its probes, and how far they moved."""

import re

from cl_core.config.schema import CHOICE
from cl_core.plan.model import Run, StudyPlan, change_of
from cl_core.report.scores.results import Row
from cl_core.store.store import Store


def probe_rows(store: Store, run: Run) -> list[Row]:
    found = ((number, probe, store.record(step)["facts"]["probe"]) for number, probe, step in run.probes)
    return [
        {"step": number, "probe": probe, "metric": x["metric"], "n_items": x["n_items"], "score": x["score"]}
        for number, probe, x in found
    ]


def probe_changes(study: StudyPlan, run: Run, rows: list[Row]) -> Row:
    changes = {}
    for probe in study.probes:
        scores = {row["step"]: row["score"] for row in rows if row["probe"] == probe}
        is_known = len(scores) > 1 and len(run.tasks) in scores
        changes[change_of(probe)] = scores[len(run.tasks)] - scores[min(scores)] if is_known else None
    return changes


def is_lower_better(metric: str) -> bool:
    return bool(re.search("perplexity|bits_per_byte|brier_score", metric))


def in_words(metric: str) -> str:
    return {CHOICE: "multiple-choice accuracy"}.get(metric, metric)
