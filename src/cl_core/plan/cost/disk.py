"""A rough estimate of the disk space that the steps still to run will take."""

from collections.abc import Iterable

from cl_core.plan.model import Plan
from cl_core.store.retention import FINAL
from cl_core.store.steps import AnyStep

CHECKPOINTS_IN_FLIGHT = 16
"""Four running chains, each with two checkpoints and a saved optimiser."""


def bytes_needed(plan: Plan, pending: Iterable[AnyStep]) -> float:
    finals, kept, passing = plan.final_models(), 0.0, []
    for step in pending:
        if step.prunable and plan.config.keep_checkpoints == FINAL and step.id not in finals:
            passing.append(step.disk_bytes())
        else:
            kept += step.disk_bytes()
    return kept + sum(sorted(passing)[-CHECKPOINTS_IN_FLIGHT:])
