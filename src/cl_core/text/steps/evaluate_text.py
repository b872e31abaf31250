"""Stores a model's answers. Scores are worked out from those, later."""

import numpy as np

from cl_core.files import write_jsonl
from cl_core.jobs.flops import Flops, counting
from cl_core.jobs.job import Job
from cl_core.metrics.calibration import inverse_temperature, percentiles
from cl_core.metrics.labels import Naming
from cl_core.ranks.group import total
from cl_core.store.steps import PREDICTIONS, Facts
from cl_core.text.data.examples import read_examples
from cl_core.text.kinds import EvaluateText
from cl_core.text.steps.loading import frozen_method


def evaluate_text(job: Job[EvaluateText, Facts]) -> None:
    method = frozen_method(job, job.step.parents.model, job.step.answering)
    naming, rows = job.step.naming or Naming(), []
    scores, likenesses, is_right = [], [], []
    method.use_naming(naming)
    flop_before = Flops.of_job
    for number, (task, shape) in enumerate(method.tasks.items()):
        if task not in job.step.parents.data:
            continue
        job.progress("task", number + 1, len(method.tasks))
        examples = read_examples(job.store.folder(job.step.parents.data[task]))
        questions = method.lm.template.questions(task, [example.input for example in examples], shape.answer_room)
        if warning := method.lm.template.cut_warning(questions, f"scored inputs of {task}"):
            job.warn(warning)
        with counting():
            answers, judgement = method.evaluated(task, questions, naming)
        if judgement:
            known_labels, task_scores, task_likenesses = judgement
            scores.append(task_scores)
            likenesses += task_likenesses.tolist()
            labels = np.array([naming.identity(label, task) for label in known_labels])
            is_right += [np.isin(labels, [naming.identity(x, task) for x in example.targets]) for example in examples]
        for example, answer in zip(examples, answers, strict=True):
            references = [naming.renamed(target, task) for target in example.targets]
            rows.append({"task": task, "input": example.input, "references": references, "prediction": answer})
    write_jsonl(job.out / PREDICTIONS, rows)
    job.facts["by_task"] = method.measured
    job.facts["inference_flop"] = round(total(Flops.of_job - flop_before) / max(1, len(rows)))
    if scores:
        job.facts["known_scores"] = percentiles(likenesses)
        job.facts["sharpness"] = inverse_temperature(np.concatenate(scores), np.array(is_right))
        if not np.any(is_right):
            job.warn("no scored answer is a label that was learned, so the probabilities are not calibrated.")
