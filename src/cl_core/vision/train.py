"""The step that trains an encoder on one task."""

from pathlib import Path

from cl_core.jobs.job import Job
from cl_core.store.steps import build_part
from cl_core.store.tensors import save_weights
from cl_core.train.seeding import seed_torch
from cl_core.vision.lesson import Lesson
from cl_core.vision.networks import place
from cl_core.vision.objective import Objective, restore
from cl_core.vision.steps import EncoderFacts, TrainEncoder


def train_encoder(job: Job[TrainEncoder, EncoderFacts]) -> None:
    step = job.step
    objective: Objective
    if step.parents.encoder:
        objective = restore(step, job.store, step.parents.encoder)
    else:
        seed_torch(step.seed, "weights")
        pretrained = step.context.pretrained
        objective = build_part(step.objective, step.network, Path(pretrained) if pretrained else None)
    seed_torch(*step.stream, "weights")
    objective.add_task(len(step.task))
    place(objective, job.device).learn(Lesson(job, objective))
    save_weights(job.out, objective)
    job.facts["parameters"] = sum(parameter.numel() for parameter in objective.parameters())
    job.facts["task_sizes"] = objective.task_sizes
