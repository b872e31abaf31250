"""The step that trains an encoder on one task."""

from pathlib import Path

from cl_core.config.vision import Network
from cl_core.runtime.job import Job
from cl_core.runtime.seeding import seed_torch
from cl_core.runtime.steps import build_part
from cl_core.runtime.tensors import save_weights
from cl_core.vision.lesson import Lesson
from cl_core.vision.networks import place
from cl_core.vision.objective import Objective, restore


def train_encoder(job: Job) -> None:
    objective: Objective
    if job.has_parent("encoder"):
        objective = restore(job.step.settings, job.parent("encoder"))
    else:
        seed_torch(job["seed"], "weights")
        pretrained = job.step.context.get("pretrained")
        objective = build_part(job["objective"], job.read(Network), Path(pretrained) if pretrained else None)
    seed_torch(job["seed"], job["task"], "weights")
    objective.add_task(len(job["task"]))
    place(objective, job.device).learn(Lesson(job, objective))
    save_weights(job.out, objective)
    job.facts["task_sizes"] = objective.task_sizes
