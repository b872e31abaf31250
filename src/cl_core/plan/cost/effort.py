"""How long a step takes, from its size and shipped rates. It is good to a factor of two or three."""

from dataclasses import dataclass

from cl_core.plan.model import Plan
from cl_core.store.steps import AnyStep, Effort, Ref


@dataclass(frozen=True)
class Rate:
    name: str
    flop_per_second: float
    seconds_per_update: float
    seconds_per_job: float

    def seconds(self, effort: Effort) -> float:
        return self.seconds_per_job + effort.flop / self.flop_per_second + effort.updates * self.seconds_per_update


CPU = Rate("one CPU core", 5e10, 4e-3, 0.3)
GPU = Rate("one H100", 2e14, 1e-3, 3)
"""docs/explanation/performance.md says where both come from."""


def effort_of(plan: Plan, step: AnyStep) -> Effort:
    def find(parent: str) -> AnyStep:
        """A step that is not planned came from a saved state."""
        stores = (saved.store for saved in plan.saved.values() if parent in saved.steps)
        return plan.steps.get(parent) or next(stores).step(Ref(parent))

    return step.effort(find)
