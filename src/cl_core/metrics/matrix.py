"""Continual-learning metrics, as pure functions of a score matrix. None means undefined."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean

Matrix = Mapping[int, Sequence[float | None]]
"""By the number of tasks learned, the score on each of them. A joint run has only the last row.

A task that could not be scored is None, and is left out of a mean.
"""


def _is_sequential(matrix: Matrix) -> bool:
    return len(matrix) == max(matrix)


def _mean(values: Iterable[float | None]) -> float | None:
    present = [value for value in values if value is not None]
    return fmean(present) if present else None


def _minus(first: float | None, second: float | None) -> float | None:
    return None if first is None or second is None else first - second


def final_average(matrix: Matrix) -> float | None:
    """AP, and A_last."""
    return _mean(matrix[max(matrix)])


def item_average(matrix: Matrix, items: Sequence[int]) -> float | None:
    scored = [(score, count) for score, count in zip(matrix[max(matrix)], items, strict=True) if score is not None]
    return fmean([score for score, _ in scored], [count for _, count in scored]) if scored else None


def incremental_average(matrix: Matrix) -> float | None:
    """A_inc."""
    return _mean(map(_mean, matrix.values())) if _is_sequential(matrix) else None


def forward_transfer(matrix: Matrix, alone: Sequence[float | None]) -> float | None:
    """The gain on each task, when it is learned, over a model that learned only that task."""
    if not _is_sequential(matrix):
        return None
    return _mean(_minus(matrix[task + 1][task], score) for task, score in enumerate(alone))


def backward_transfer(matrix: Matrix) -> float | None:
    last = max(matrix)
    if not _is_sequential(matrix):
        return None
    return _mean(_minus(matrix[last][task], matrix[task + 1][task]) for task in range(last - 1))


def forgetting(matrix: Matrix) -> float | None:
    """The drop from each old task's best earlier score."""
    last = max(matrix)
    if not _is_sequential(matrix):
        return None
    earlier = ([matrix[step][task] for step in range(task + 1, last)] for task in range(last - 1))
    best = [max((score for score in scores if score is not None), default=None) for scores in earlier]
    return _mean(_minus(score, matrix[last][task]) for task, score in enumerate(best))
