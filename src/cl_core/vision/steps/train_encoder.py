"""Trains an encoder on one task."""

from pathlib import Path

from cl_core.jobs.job import Job
from cl_core.store.steps import BUFFER, WEIGHTS
from cl_core.store.tensors import save_tensors
from cl_core.train.seeding import seed_torch
from cl_core.vision.encoders.networks import place
from cl_core.vision.lesson import Dreamer, Lesson
from cl_core.vision.objective import Objective
from cl_core.vision.steps.kinds import EncoderFacts, TrainEncoder
from cl_core.vision.steps.loading import folded_network, new_objective, restore, weights_of
from cl_core.vision.steps.train_generator import load_generator


def save_weights(folder: Path, objective: Objective) -> None:
    save_tensors(folder / WEIGHTS, weights_of(objective))


def train_encoder(job: Job[TrainEncoder, EncoderFacts]) -> None:
    step = job.step
    objective: Objective
    if step.parents.encoder:
        objective = restore(step, job.store, step.parents.encoder, with_buffer=True)
    else:
        seed_torch(step.seed, "weights")
        pretrained = step.context.pretrained
        objective = new_objective(step, Path(pretrained) if pretrained else None)
    seed_torch(*step.stream, "weights")
    objective.add_task(len(step.task))
    place(objective, job.device)
    if step.task:
        objective.learn(new_lesson(job, objective))
    job.facts.setdefault("step_mode", "recorded" if job.records else "eager")
    save_weights(job.out, objective)
    if step.buffer:
        save_tensors(job.out / BUFFER, objective.buffer.state_dict())
        earlier = job.store.facts(step.parents.encoder)["buffered"] if step.parents.encoder else {}
        job.facts["buffered"] = dict(zip([*earlier, *step.task], objective.buffer.counts(), strict=True))
    job.facts["parameters"] = sum(parameter.numel() for parameter in objective.parameters())
    job.facts["task_sizes"] = objective.task_sizes


def new_lesson(job: Job[TrainEncoder, EncoderFacts], objective: Objective) -> Lesson:
    def teacher() -> Objective:
        assert job.step.parents.encoder, "the first task has no teacher"
        return folded_network(job.store, job.step.parents.encoder, job.device)

    def generator() -> Dreamer:
        assert job.step.parents.generator, "its entry needs `generator` in `uses`, and the first task has none"
        return load_generator(job.store, job.step.parents.generator, job.step.network.image_size, job.device)

    return Lesson(job, objective, teacher, generator)
