"""Continual-learning metrics, as pure functions of a score matrix. None means undefined."""

from collections.abc import Mapping, Sequence
from statistics import fmean

Matrix = Mapping[int, Sequence[float]]
"""By the number of tasks learned, the score on each of them. A joint run has only the last row."""


def _is_sequential(matrix: Matrix) -> bool:
    return len(matrix) == max(matrix)


def final_average(matrix: Matrix) -> float:
    """AP, and A_last."""
    return fmean(matrix[max(matrix)])


def item_average(matrix: Matrix, items: Sequence[int]) -> float:
    return fmean(matrix[max(matrix)], items)


def incremental_average(matrix: Matrix) -> float | None:
    """A_inc."""
    return fmean(map(fmean, matrix.values())) if _is_sequential(matrix) else None


def forward_transfer(matrix: Matrix, alone: Sequence[float]) -> float | None:
    """The gain on each task, when it is learned, over a model that learned only that task."""
    if not alone or not _is_sequential(matrix):
        return None
    return fmean(matrix[task + 1][task] - score for task, score in enumerate(alone))


def backward_transfer(matrix: Matrix) -> float | None:
    last = max(matrix)
    if last == 1 or not _is_sequential(matrix):
        return None
    return fmean(matrix[last][task] - matrix[task + 1][task] for task in range(last - 1))


def forgetting(matrix: Matrix) -> float | None:
    """The drop from each old task's best earlier score."""
    last = max(matrix)
    if last == 1 or not _is_sequential(matrix):
        return None
    best = [max(matrix[step][task] for step in range(task + 1, last)) for task in range(last - 1)]
    return fmean(score - matrix[last][task] for task, score in enumerate(best))
