"""Turns a classifier's scores into probabilities, by the one factor that makes held-out labels likeliest."""

import numpy as np
from numpy.typing import ArrayLike

MOST_ROWS = 2000
HALVINGS = 16


def inverse_temperature(scores: np.ndarray, is_right: np.ndarray) -> float:
    """The factor for scores before a softmax. Both arrays are items x columns, and several columns may be right.

    A column of minus infinity does not compete. As in Platt's scaling, a little of each item counts as wrong, so
    that a perfect score gives no certainty.
    """
    rows = np.flatnonzero((is_right & np.isfinite(scores)).any(axis=1))
    rows = rows[:: 1 + len(rows) // (2 * MOST_ROWS)]
    gaps = np.ma.masked_invalid(scores[rows].astype(float))
    if not len(rows) or not (gaps := gaps - gaps.max(axis=1, keepdims=True)).any():
        return 1.0
    right, doubt = np.ma.masked_where(~is_right[rows], gaps).max(axis=1).mean(), 1 / (len(rows) + 2)
    wanted, competes, values = (1 - doubt) * right + doubt * gaps.mean(), ~np.ma.getmaskarray(gaps), gaps.filled(0)
    # The likelihood peaks where the expected score is that of the labels, and the expected score only rises.
    low, high = np.log([1e-3, 1e5]) - np.log(-gaps.mean())
    for _ in range(HALVINGS):
        weights = competes * np.exp(np.exp(middle := (low + high) / 2) * values)
        expected = ((weights * values).sum(axis=1) / weights.sum(axis=1)).mean()
        low, high = (middle, high) if expected < wanted else (low, middle)
    return float(np.exp((low + high) / 2))


def percentiles(scores: ArrayLike) -> list[float]:
    """From the 0th to the 100th."""
    return [float(f"{x:.6g}") for x in np.percentile(np.asarray(scores), range(101))]
