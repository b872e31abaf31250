"""The scores that a record keeps of predictions that had to go."""

from typing import Any

from cl_core.metrics.text import metric_name
from cl_core.store.records import Record

PACKED_SCORES = "scores"
"""Their name among a record's `derived` values."""
UNKNOWN_CODE = "unknown"
KeptScores = dict[str, dict[str, Any]]
"""Of one task, by the metric's name."""


def kept_scores(record: Record, task: str) -> KeptScores:
    kept = record.get("derived", {}).get(PACKED_SCORES, {}).get(task, {}) | record.get("kept_scores", {}).get(task, {})
    return {metric_name(name): x for name, x in kept.items()}
