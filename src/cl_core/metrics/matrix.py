"""Continual-learning metrics, as pure functions of a score matrix. None means undefined."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any

Matrix = Mapping[int, Sequence[Any]]
"""By the number of tasks learned, the score on each of them, or None. A joint run has only the last row."""


def _is_whole(matrix: Matrix) -> bool:
    return len(matrix) == max(matrix) and not any(None in row for row in matrix.values())


def _mean(values: Iterable[Any], weights: Sequence[int] | None = None) -> float | None:
    """A mean over some of the tasks does not compare with one over all, so there is none."""
    listed = list(values)
    return fmean(listed, weights) if listed and None not in listed else None


def final_average(matrix: Matrix, items: Sequence[int] | None = None) -> float | None:
    """AP, and A_last. With the tasks' numbers of `items`, it is the mean over those."""
    return _mean(matrix[max(matrix)], items)


def mean_of_means(rows: Iterable[Sequence[Any]]) -> float | None:
    return _mean(map(_mean, rows))


def incremental_average(matrix: Matrix) -> float | None:
    """A_inc."""
    return mean_of_means(matrix.values()) if _is_whole(matrix) else None


def forward_transfer(matrix: Matrix, alone: Sequence[Any]) -> float | None:
    """The gain on each task, when it is learned, over a model that learned only that task."""
    is_defined = _is_whole(matrix) and None not in alone
    return _mean(matrix[task + 1][task] - score for task, score in enumerate(alone)) if is_defined else None


def backward_transfer(matrix: Matrix) -> float | None:
    last = max(matrix)
    return _mean(matrix[last][task] - matrix[task + 1][task] for task in range(last - 1)) if _is_whole(matrix) else None


def forgetting(matrix: Matrix) -> float | None:
    """The drop from each old task's best earlier score."""
    last = max(matrix)
    best = (max(matrix[step][task] for step in range(task + 1, last)) for task in range(last - 1))
    return _mean(score - matrix[last][task] for task, score in enumerate(best)) if _is_whole(matrix) else None
