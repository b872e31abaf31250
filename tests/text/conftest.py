import pytest
import torch
from support import plan_of, steps_of, text_config

from cl_core.jobs.job import Job
from cl_core.store.store import Store
from cl_core.text.method import TaskShape
from cl_core.text.steps.loading import new_method
from cl_core.text.steps.train_task import new_lesson

PAIRS = [(" ".join(["word"] * (1 + 3 * index % 7)), " ".join(["yes"] * (1 + index % 4))) for index in range(8)]


@pytest.fixture
def lesson_of(tmp_path):
    """An untrained method that has made room for `tasks`, at the start of a lesson on the last of them."""

    def make(name, tasks=("a",), **settings):
        config = text_config(tmp_path, [name], settings=settings)
        step = steps_of(plan_of(config), "train_task")[-1]
        job = Job(step, Store(tmp_path), tmp_path, print)
        torch.manual_seed(0)
        method = new_method(job, step).eval()
        for task in tasks:
            examples = method.lm.template.encode(task, PAIRS)
            method.tasks[task] = TaskShape.of(examples)
            method.add_task(task)
        lesson = new_lesson(job, method, examples, [])
        lesson.is_first = len(tasks) == 1
        return lesson

    return make
