"""Takes a stage from step to step: seeds each step, watches the loss, saves progress and records the curve."""

import math
import time
from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path
from statistics import fmean
from typing import NoReturn

import torch
from torch import Tensor, nn

from cl_core.errors import UserError
from cl_core.jobs.job import AnyJob
from cl_core.train.progress import Position, Progress, deferring_termination
from cl_core.train.recording.recorder import Recorder
from cl_core.train.seeding import seed_torch

Terms = Mapping[str, Tensor]
"""`loss`, which is minimised, and any parts of it that are worth a curve."""

STEPS_BETWEEN_CHECKS = 25
SECONDS_WORTH_SAVING = 20


def optimise(
    job: AnyJob,
    stage: str,
    module: nn.Module,
    optimiser: torch.optim.Optimizer,
    epochs: int,
    steps_per_epoch: int,
    take_step: Callable[[int, int], Terms],
    recorder: Recorder | None = None,
) -> None:
    """Call `take_step(epoch, index)` for every step. All that it changes must lie in `module` and `optimiser`."""
    progress, total = Progress(job, stage, module, optimiser), epochs * steps_per_epoch
    position = progress.load()
    first = position.step
    if first:
        job.say(f"resuming {stage} after step {first} of {total}")
    started = last_save = time.monotonic()
    unread: list[Terms] = []

    def diverged(symptom: str) -> NoReturn:
        if recorder:
            recorder.suspect(symptom)
        raise UserError(
            f"{symptom} on task {job.step.stream[1]!r}, at {stage} step {position.step} of {total}. "
            "Lower the learning rate or the weight of a loss term."
        )

    with deferring_termination() as terminated:
        for step in range(first, total):
            epoch, index = divmod(step, steps_per_epoch)
            seed_torch(*job.step.stream, stage, epoch, index)
            unread.append({name: value.detach() for name, value in take_step(epoch, index).items()})
            position.is_recorded &= bool(recorder and recorder.is_on)
            stops = terminated.is_set()
            saves = stops or time.monotonic() - last_save >= job.resources.save_every_seconds
            # Reading a loss makes the host wait for a GPU, so they are read in bundles.
            if saves or index + 1 == steps_per_epoch or len(unread) == STEPS_BETWEEN_CHECKS:
                _read(job, stage, unread, position, total, diverged)
                unread.clear()
            if saves or step + 1 == total:
                if not torch.stack([x.isfinite().all() for x in progress.parameters]).all():
                    diverged("a weight is not finite")
                if recorder:
                    recorder.vouch()
            if index + 1 == steps_per_epoch:
                position.curve.append({name: fmean(values) for name, values in position.epoch_terms.items()})
                position.epoch_terms = {}
                _show_in_tensorboard(job, stage, position)
            if saves:
                progress.save(position)
                last_save = time.monotonic()
            if stops:
                raise UserError(
                    f"stopped after {stage} step {position.step} of {total}. The same command goes on from there."
                )
    if first < total and (first or time.monotonic() - started > SECONDS_WORTH_SAVING):
        progress.save(position, finished=True)
    job.facts.setdefault("curves", {})[stage] = position.curve
    is_recorded = position.is_recorded and job.facts.get("step_mode") != "eager" and (total or recorder)
    job.facts["step_mode"] = "recorded" if is_recorded else "eager"
    # What follows must not depend on whether the last step ran in this process.
    seed_torch(*job.step.stream, stage, "end")


def _read(
    job: AnyJob, stage: str, unread: list[Terms], position: Position, total: int, diverged: Callable[[str], None]
) -> None:
    values = {name: torch.stack([terms[name] for terms in unread]).tolist() for name in unread[0]}
    for loss in values["loss"]:
        position.step += 1
        if not math.isfinite(loss):
            diverged(f"the loss is {loss}")
    for name, new in values.items():
        position.epoch_terms.setdefault(name, []).extend(new)
    job.progress(f"{stage} step", position.step, total, f"{fmean(values['loss']):.3f}")


def _show_in_tensorboard(job: AnyJob, stage: str, position: Position) -> None:
    if folder := job.step.context.tensorboard:
        from torch.utils.tensorboard import SummaryWriter

        with closing(SummaryWriter(Path(folder, job.step.id), filename_suffix=f".{stage}{position.step}")) as writer:
            for name, value in position.curve[-1].items():
                writer.add_scalar(f"{stage}/{name}", value, position.step)


def set_learning_rate(optimiser: torch.optim.Optimizer, lr: float) -> None:
    for group in optimiser.param_groups:
        group["lr"] = lr * group.get("lr_share", 1)
