"""What a method sees of its job. A text lesson, an image lesson and an encoder's change all start from this."""

from collections.abc import Mapping
from typing import Generic

import numpy as np

from cl_core.jobs.job import Job, S
from cl_core.store.steps import F, Facts
from cl_core.train.seeding import numpy_stream, seed_stream
from cl_core.train.stage import Stage, train


class StepContext(Generic[S, F]):
    def __init__(self, job: Job[S, F]) -> None:
        self.job = job

    @property
    def step(self) -> S:
        """The workflow step that is being computed. Its fields hold the settings by group, such as `step.training` for
        text or `step.augmentation` for images. It is not the `Step` that the hooks of an update are given."""
        return self.job.step

    @property
    def facts(self) -> F:
        return self.job.facts

    @property
    def device(self) -> str:
        return self.job.device

    def seed(self, *purpose: object) -> None:
        """Seed the global random generators of torch, NumPy and `random`.

        The seed is derived from the run's seed, the task and `purpose`, which can be any name. A resumed job therefore
        draws the same numbers.
        """
        seed_stream(*self.step.stream, *purpose)

    def stream(self, *purpose: object) -> np.random.RandomState:
        """Return a NumPy generator that is seeded like `seed(*purpose)`, and leave the global generators alone."""
        return numpy_stream(*self.step.stream, *purpose)

    def train(self, stage: Stage) -> None:
        train(self.job, stage)

    def measure(self, name: str, by_task: Mapping[str, float]) -> None:
        """Record a number for each of some tasks, as in `measure("overlap", {task: 0.3})`.

        The numbers become rows of `diagnostics.csv`, and are drawn in the report and by a figure of the kind `terms`.
        """
        facts: Facts = self.facts
        measured = facts.setdefault("by_task", {}).setdefault(name, {})
        measured |= {task: x if type(x) is int else float(x) for task, x in by_task.items()}

    def warn(self, message: str) -> None:
        """Record a warning, which is shown beside the study's tables."""
        self.job.warn(message)

    def report(self, what: str, done: int, total: int) -> None:
        """Show the progress of work outside the loop."""
        self.job.progress(what, done, total)
