"""Counts an image evaluation's right answers, class by class."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

from cl_core.report.family import Confusions

Tally = dict[str, Counter[str]]
"""For each class, its `count`, and how many are right in each column of predictions."""


def tallies(file: Path) -> dict[int, Tally]:
    """By the stop within the task, which is 0 at its end."""
    found: dict[int, Tally] = defaultdict(lambda: defaultdict(Counter))
    # Most lines are alike, and each is parsed once.
    for line, repeats in Counter(file.read_bytes().splitlines()).items():
        row = json.loads(line)
        right = (column for column in ("prediction", "within_task") if row.get(column) == row["label"])
        for name in ("count", *right):
            found[row.get("stop", 0)][row["label"]][name] += repeats * row.get("count", 1)
    return found


def confusions_in(file: Path) -> Confusions:
    found: Confusions = defaultdict(Counter)
    for line, repeats in Counter(file.read_bytes().splitlines()).items():
        row = json.loads(line)
        found[row["label"]][row["prediction"]] += repeats * row.get("count", 1)
    return found


def accuracy(tally: Tally, classes: Iterable[str], column: str = "prediction") -> float | None:
    own = [tally[name] for name in classes if name in tally]
    return 100 * sum(x[column] for x in own) / sum(x["count"] for x in own) if own else None
