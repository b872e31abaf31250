"""Stores a model's answers. Scores are worked out from those, later."""

import numpy as np

from cl_core.files import write_jsonl
from cl_core.jobs.job import Job
from cl_core.metrics.calibration import sharpness
from cl_core.store.steps import PREDICTIONS, Facts
from cl_core.text.data.examples import read_examples
from cl_core.text.labeller import Labeller
from cl_core.text.steps.kinds import EvaluateText
from cl_core.text.steps.loading import frozen_method


def evaluate_text(job: Job[EvaluateText, Facts]) -> None:
    method = frozen_method(job, job.step.parents.model, job.step.answering)
    rows, scores = [], []
    for number, (task, shape) in enumerate(method.tasks.items()):
        if task not in job.step.parents.data:
            continue
        job.progress("task", number + 1, len(method.tasks))
        examples = read_examples(job.store.folder(job.step.parents.data[task]))
        questions = method.lm.template.questions(task, [example.input for example in examples], shape.answer_room)
        if cut := sum(question.cut for question in questions):
            job.warn(
                f"{cut} of {len(questions)} scored inputs of {task} were cut to fit `max_input_words` and `max_tokens`."
            )
        if isinstance(method, Labeller):
            scores.append(method.scores(questions).cpu())
            answers = method.best(task, scores[-1])
        else:
            answers = method.answer(task, questions)
        for example, answer in zip(examples, answers, strict=True):
            rows.append({"task": task, "input": example.input, "references": example.targets, "prediction": answer})
    write_jsonl(job.out / PREDICTIONS, rows)
    job.facts["by_task"] = method.measured
    if isinstance(method, Labeller) and scores:
        labels = list(method.labels)
        is_right = np.array([[label in row["references"] for label in labels] for row in rows])
        job.facts["sharpness"] = sharpness(np.concatenate(scores), is_right)
