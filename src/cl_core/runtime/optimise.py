"""The loop under all training: seeds each step, watches the loss, reports progress and records the curve."""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor

from cl_core.errors import UserError
from cl_core.runtime.job import Job
from cl_core.runtime.seeding import seed_torch

Terms = Mapping[str, Tensor]
"""`loss`, which is minimised, and any parts of it that are worth a curve."""

STEPS_BETWEEN_CHECKS = 25


def optimise(job: Job, stage: str, epochs: int, steps_per_epoch: int, take_step: Callable[[int, int], Terms]) -> None:
    """Call `take_step(epoch, index)` for every step. The job's `seed` and `task` name the random stream."""
    curve = job.facts.setdefault("curves", {}).setdefault(stage, [])
    total = epochs * steps_per_epoch
    for epoch in range(epochs):
        history: dict[str, list[Tensor]] = {}
        checked = 0
        for index in range(steps_per_epoch):
            seed_torch(job["seed"], job["task"], stage, epoch, index)
            for name, value in take_step(epoch, index).items():
                history.setdefault(name, []).append(value.detach())
            # Reading a loss makes the host wait for a GPU, so they are read in bundles.
            if index + 1 in (checked + STEPS_BETWEEN_CHECKS, steps_per_epoch):
                losses = torch.stack(history["loss"][checked:]).cpu()
                before = epoch * steps_per_epoch + checked
                _check_finite(job, stage, losses, before, total)
                job.progress(f"{stage} step", before + len(losses), total, f"loss {losses.mean():.3f}")
                checked = index + 1
        curve.append({name: torch.stack(values).mean().item() for name, values in history.items()})


def _check_finite(job: Job, stage: str, losses: Tensor, before: int, total: int) -> None:
    bad = (~losses.isfinite()).nonzero()
    if len(bad):
        first = int(bad[0])
        raise UserError(
            f"the loss is {losses[first].item()} on task {job['task']!r}, at {stage} step {before + first + 1} of "
            f"{total}. Lower the learning rate or the weight of a loss term."
        )


def set_learning_rate(optimiser: torch.optim.Optimizer, lr: float) -> None:
    for group in optimiser.param_groups:
        group["lr"] = lr
