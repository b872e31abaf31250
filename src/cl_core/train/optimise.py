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
from cl_core.jobs.flops import Flops, Meter, not_counting
from cl_core.jobs.job import AnyJob
from cl_core.jobs.termination import deferring_termination
from cl_core.ranks.group import Group, on_any_rank
from cl_core.ranks.shards import own_part
from cl_core.train.cuda_graphs.runner import GraphRunner
from cl_core.train.learner import Learner
from cl_core.train.progress import Position, Progress
from cl_core.train.seeding import seed_stream

Terms = Mapping[str, Tensor]
"""What a loss returns: a mapping from names to scalar tensors. The entry `loss` is minimised. Every entry gets a curve
in the report, and in a figure of the kind `terms`."""

STEPS_BETWEEN_CHECKS = 25
SECONDS_WORTH_SAVING = 20
POINTS_OF_A_TRACE = 20
"""A stage of few epochs also keeps a finer curve, for figures."""


def optimise(
    job: AnyJob,
    stage: str,
    module: nn.Module,
    optimiser: torch.optim.Optimizer,
    epochs: int,
    steps_per_epoch: int,
    take_step: Callable[[int, int], Terms],
    runner: GraphRunner | None = None,
    learner: Learner | None = None,
    meter: Meter | None = None,
) -> None:
    """Call `take_step(epoch, index)` for every step. All that it changes must lie in `module` and `optimiser`."""
    progress, total = Progress(job, stage, module, optimiser, learner), epochs * steps_per_epoch
    position = progress.load()
    first, flop_before = position.step, Flops.of_job
    Flops.of_job += position.flop
    if meter:
        meter.samples = position.flop_samples
    if first:
        job.say(f"resuming {stage} after step {first} of {total}")
    started = last_save = time.monotonic()
    unread: list[Terms] = []

    def diverged(symptom: str) -> NoReturn:
        if runner:
            runner.suspect(symptom)
        raise UserError(
            f"{symptom} on task {job.step.stream[1]!r}, at {stage} step {position.step} of {total}. "
            "Lower the learning rate or the weight of a loss term."
        )

    with deferring_termination() as terminated, not_counting():
        for step in range(first, total):
            epoch, index = divmod(step, steps_per_epoch)
            seed_stream(*job.step.stream, stage, epoch, index)
            unread.append({name: value.detach() for name, value in take_step(epoch, index).items()})
            position.flop = Flops.of_job - flop_before
            position.is_recorded &= bool(runner and runner.is_on)
            is_due = time.monotonic() - last_save >= job.resources.save_every_seconds
            stops, is_due = on_any_rank(terminated.is_set(), is_due)
            saves = stops or is_due
            # Reading a loss makes the host wait for a GPU, so they are read in bundles.
            if saves or index + 1 == steps_per_epoch or len(unread) == STEPS_BETWEEN_CHECKS:
                _read(job, stage, unread, position, total, diverged)
                unread.clear()
            if saves or step + 1 == total:
                is_finite = torch.stack([own_part(x).isfinite().all() for x in progress.parameters]).all()
                if any(on_any_rank(not is_finite)):
                    diverged("a weight is not finite")
                if runner:
                    runner.check_now()
            if index + 1 == steps_per_epoch:
                position.curve.append({name: fmean(values) for name, values in position.epoch_terms.items()})
                position.trace += _parts_of(position.epoch_terms, min(steps_per_epoch, POINTS_OF_A_TRACE // epochs))
                position.epoch_terms = {}
                _show_in_tensorboard(job, stage, position)
            if saves:
                progress.save(position)
                last_save = time.monotonic()
            if stops:
                raise UserError(
                    f"stopped after {stage} step {position.step} of {total}. The same command goes on from there."
                )
    if first < total and (first or any(on_any_rank(time.monotonic() - started > SECONDS_WORTH_SAVING))):
        progress.save(position, finished=True)
    job.facts.setdefault("curves", {})[stage] = position.curve
    if position.trace:
        job.facts.setdefault("traces", {})[stage] = position.trace
    uses_graphs = position.is_recorded and job.facts.get("step_mode") != "eager" and (total or runner)
    job.facts["step_mode"] = "recorded" if uses_graphs else "eager"
    # What follows must not depend on whether the last step ran in this process.
    seed_stream(*job.step.stream, stage, "end")


def _read(
    job: AnyJob, stage: str, unread: list[Terms], position: Position, total: int, diverged: Callable[[str], None]
) -> None:
    names = dict.fromkeys(name for terms in unread for name in terms)
    values = {name: _numbers([terms[name] for terms in unread if name in terms], name) for name in names}
    for loss in values["loss"]:
        position.step += 1
        if not math.isfinite(loss):
            diverged(f"the loss is {loss}")
    for name, new in values.items():
        position.epoch_terms.setdefault(name, []).extend(new)
    job.progress(f"{stage} step", position.step, total, f"{fmean(values['loss']):.3f}")


def _numbers(values: list[Tensor], name: str) -> list[float]:
    if any(x.numel() != 1 for x in values):
        raise UserError(f"the term {name!r} has {values[0].numel()} values, and a curve needs one. Return its mean.")
    return torch.stack([x.reshape(()) if x.ndim else x for x in values]).tolist()


def _parts_of(terms: dict[str, list[float]], count: int) -> list[dict[str, float]]:
    """Each term's mean in `count` parts of an epoch. One that began late is missing from the first parts."""
    steps = len(terms["loss"])
    ends = [(steps * part // count - steps, steps * (part + 1) // count - steps) for part in range(count * (count > 1))]
    return [{name: fmean(own) for name, x in terms.items() if (own := x[first : last or None])} for first, last in ends]


def _show_in_tensorboard(job: AnyJob, stage: str, position: Position) -> None:
    if (folder := job.step.context.tensorboard) and not Group.rank:
        from torch.utils.tensorboard import SummaryWriter

        with closing(SummaryWriter(Path(folder, job.step.id), filename_suffix=f".{stage}{position.step}")) as writer:
            for name, value in position.curve[-1].items():
                writer.add_scalar(f"{stage}/{name}", value, position.step)
