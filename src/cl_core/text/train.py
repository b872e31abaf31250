"""The step that trains a text method on one task, or Multi on all of them."""

from dataclasses import asdict

from cl_core.runtime.files import write_json
from cl_core.runtime.job import Job
from cl_core.runtime.seeding import seed_torch
from cl_core.runtime.tensors import save_weights
from cl_core.text.data.examples import training_pairs
from cl_core.text.lesson import Lesson
from cl_core.text.method import MEMORY, TaskShape, load_method, new_method
from cl_core.text.replay import kept_samples


def train_task(job: Job) -> None:
    seed_torch(job["seed"], "weights")
    settings = job.step.settings
    method = load_method(job, "model", settings) if job.has_parent("model") else new_method(job, settings)
    examples = []
    for task in job["task"]:
        encoded = method.lm.template.encode(task, training_pairs(job.parent(f"data {task}")))
        if cut := sum(item.cut for item in encoded):
            job.warn(
                f"{cut} of {len(encoded)} training examples of {task} were cut to fit `max_input_words`, "
                "`max_answer_words` and `max_tokens`."
            )
        examples += encoded
        method.tasks[task] = TaskShape.of(encoded)
        seed_torch(job["seed"], task, "weights")
        method.add_task(task)
    replayed = kept_samples(job.parent("replay"), method) if job.has_parent("replay") else []
    method.to(job.device).learn(Lesson(job, method, examples, replayed))

    save_weights(job.out, method)
    write_json(job.out / MEMORY, method.memory)
    job.facts["tasks"] = {task: asdict(shape) for task, shape in method.tasks.items()}
    if method.lm.revision:
        job.facts["backbone"] = method.lm.revision
