"""Trains an encoder on one task."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cl_core.data.models import downloaded_revision
from cl_core.errors import UserError
from cl_core.files import write_json
from cl_core.jobs.job import Job
from cl_core.jobs.streams import stream_seed
from cl_core.ranks.group import replacing_once
from cl_core.store.steps import BUFFER, MEMORY, WEIGHTS
from cl_core.store.tensors import save_tensors
from cl_core.train.attributes import noting_attributes
from cl_core.train.learner import checked_memory
from cl_core.train.seeding import seed_stream
from cl_core.vision.batching.buffer import Buffer
from cl_core.vision.encoders.networks import place
from cl_core.vision.kinds import EncoderFacts, TrainEncoder
from cl_core.vision.lesson import Dreamer, Lesson
from cl_core.vision.objective import Objective
from cl_core.vision.steps.checkpoints import frozen_in, stop_file, to_store, weights_of
from cl_core.vision.steps.loading import building_seeds, folded_network, new_objective, restore
from cl_core.vision.steps.train_generator import load_generator


def train_encoder(job: Job[TrainEncoder, EncoderFacts]) -> None:
    step = job.step
    objective: Objective
    if step.parents.encoder:
        objective = restore(step, job.store, step.parents.encoder, with_buffer=True)
        seeds = building_seeds(job.store, step.parents.encoder)
    else:
        seed_stream(step.seed, "weights")
        pretrained = step.context.pretrained
        objective = new_objective(step, Path(pretrained) if pretrained else None)
        seeds = [stream_seed(step.seed, "weights")]
        if pretrained and (revision := downloaded_revision(Path(pretrained))):
            job.facts["backbone"] = revision
    seed_stream(*step.stream, "weights")
    objective.add_task((0 if step.parents.encoder else len(step.shared.answers)) if step.shared else len(step.task))
    if step.objective.code:
        job.facts["seeds"] = [*seeds, stream_seed(*step.stream, "weights")]
    place(objective, job.device).eval()
    with noting_attributes(job, objective, step.parents.encoder):
        objective.select_task(len(objective.task_sizes) - 1)
        if step.task:
            objective.learn(new_lesson(job, objective))
    job.facts.setdefault("step_mode", "recorded" if job.uses_graphs else "eager")
    save_tensors(job.out / WEIGHTS, weights := to_store(objective, job.store, step.parents.encoder))
    if base := frozen_in(weights):
        job.facts["frozen_in"] = base
        job.facts["left_out_bytes"] = sum(x.nbytes for name, x in weights_of(objective).items() if name not in weights)
    if objective.memory:
        write_json(job.out / MEMORY, checked_memory(objective))
    _take_stops(job)
    if step.buffer:
        _save_buffer(job, objective.buffer)
    job.facts["parameters"] = sum(parameter.numel() for parameter in objective.parameters())
    job.facts.setdefault("trained_parameters", 0)
    job.facts["task_sizes"] = objective.task_sizes


def _take_stops(job: Job[TrainEncoder, EncoderFacts]) -> None:
    """They wait among the saved progress, so that a resumed job has them."""
    for name in map(stop_file, range(1, (job.step.stops or 0) + 1)):
        if not (file := job.store.progress_folder(job.step.id) / name).exists():
            raise UserError(
                "scores within a task need `lesson.fit` to run the stage `train`. Set `scores_per_task: 1`."
            )
        shutil.copyfile(file, job.out / name)


def _save_buffer(job: Job[TrainEncoder, EncoderFacts], buffer: Buffer) -> None:
    step = job.step
    earlier: Mapping[str, Any] = job.store.facts(step.parents.encoder) if step.parents.encoder else {}
    save_tensors(job.out / BUFFER, buffer.state_dict())
    names = step.shared.answers if step.shared else [*earlier.get("buffered", ()), *step.task]
    job.facts["buffered"] = dict(zip(names, buffer.counts(), strict=True))
    if step.shared:
        job.facts["may_be_buffered"] = [*earlier.get("may_be_buffered", ()), *step.task]


def new_lesson(job: Job[TrainEncoder, EncoderFacts], objective: Objective) -> Lesson:
    def teacher() -> Objective:
        assert job.step.parents.encoder, "the first task has no teacher"
        return folded_network(job.store, job.step, job.device)

    def generator() -> Dreamer:
        assert job.step.parents.generator, (
            "the objective's config entry needs `generator` in `uses`, and the first task has none"
        )
        return load_generator(job.store, job.step.parents.generator, job.step.network.image_size, job.device)

    def at_stop(number: int) -> None:
        with replacing_once(job.store.progress_folder(job.step.id) / stop_file(number)) as file:
            save_tensors(file, to_store(objective, job.store, job.step.parents.encoder))

    return Lesson(job, objective, teacher, generator, at_stop)
