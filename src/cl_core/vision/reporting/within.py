"""The scores that a run has within its tasks, and their mean."""

from collections.abc import Iterator, Mapping

from cl_core.metrics.matrix import mean_of_means
from cl_core.plan.model import Run
from cl_core.report.scores.results import Row
from cl_core.store.steps import WITHIN
from cl_core.store.store import Store
from cl_core.vision.reporting.tallies import accuracy, tallies


def scores_within(store: Store, run: Run, stops: int) -> Iterator[Row]:
    """`step` counts the tasks learned, with the share of the current one."""
    for number, step in (x for x in run.evaluations if WITHIN in store.record(x[1])["bytes"]):
        for stop, found in tallies(store.file(step, WITHIN)).items():
            for task, classes in list(run.tasks.items())[:number]:
                yield {
                    "step": round(number - 1 + stop / (stops + 1), 6),
                    "task": task,
                    "score": accuracy(found, classes),
                }


def anytime_average(ends: Mapping[int, list[float | None]], within: list[Row], expected: int) -> float | None:
    """None unless the run has a score at all its `expected` points."""
    points = {float(number): scores for number, scores in ends.items()}
    for row in within:
        points.setdefault(row["step"], []).append(row["score"])
    return mean_of_means(points.values()) if len(points) == expected else None
