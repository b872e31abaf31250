"""The time that steps will take: their effort at shipped rates, corrected by the like steps that have finished."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from cl_core.plan.cost.effort import CPU, GPU, Rate, effort_of
from cl_core.plan.model import Plan
from cl_core.store.steps import AnyStep


class Estimates:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.rate: Rate | None = None
        """That of the device on which the latest training step finished."""
        self._latest = 0.0
        self._totals: dict[object, list[float]] = defaultdict(lambda: [0.0, 0.0])
        """The seconds that like steps took, and those that the shipped rate gives them."""
        for step in plan.steps.values():
            self.learn_from(step)

    def learn_from(self, step: AnyStep) -> None:
        if not step.uses_torch or not self.plan.store.is_finished(step.id):
            return
        record = self.plan.store.record(step.id)
        rate = CPU if record["device"] == "CPU" else GPU
        if step.trains and record["finished"] > self._latest:
            self.rate, self._latest = rate, record["finished"]
        for likeness in _likenesses(step):
            totals = self._totals[rate, likeness]
            totals[0] += record["seconds"] + rate.seconds_per_job
            totals[1] += rate.seconds(effort_of(self.plan, step))

    def seconds(self, step: AnyStep, rate: Rate) -> float:
        if not step.uses_torch:
            return CPU.seconds_per_job
        keys = ((rate, likeness) for likeness in _likenesses(step))
        taken, expected = next((self._totals[key] for key in keys if key in self._totals), (1, 1))
        return rate.seconds(effort_of(self.plan, step)) * taken / expected

    def sentence(self, steps: Sequence[AnyStep]) -> str:
        def total(rate: Rate) -> str:
            return span(sum(self.seconds(step, rate) for step in steps))

        if self.rate:
            device = CPU.name if self.rate is CPU else "one GPU"
            return f"about {total(self.rate)} on {device}, judged by the steps that have finished."
        rates: Iterable[Rate] = (GPU, CPU) if self.plan.config.use_gpu else (CPU,)
        return (
            f"roughly {' or '.join(f'{total(rate)} on {rate.name}' for rate in rates)}, judged by cl-core's built-in "
            "speed estimates."
        )


def span(seconds: float) -> str:
    units = (("s", 1, 90), ("min", 60, 120), ("h", 3600, 72))
    for unit, size, most in units:
        if seconds / size < most:
            return f"{seconds / size:.{unit == 'h':d}f} {unit}"
    return f"{seconds / 86400:,.0f} days"


def _likenesses(step: AnyStep) -> list[object]:
    """From the closest likeness to the loosest."""
    parts = [part.class_path for part in step.parts]
    size = repr([getattr(step, group, None) for group in ("backbone", "network")])
    return [(step.kind, size, *parts, len(step.roles)), (step.kind, size), step.kind]
