"""Scores a model, or the backbone before any task, on one probe."""

from pathlib import Path

import torch

from cl_core.config.schema import CHOICE, PERPLEXITY
from cl_core.errors import UserError
from cl_core.jobs.job import Job
from cl_core.metrics.text import score
from cl_core.store.steps import ProbeFacts, ProbeScore
from cl_core.text.data.examples import Example, read_examples
from cl_core.text.data.harness_files import content_of
from cl_core.text.kinds import HarnessTask, ProbeText
from cl_core.text.method import TaskShape, TextMethod
from cl_core.text.model.backbones import backbone_type
from cl_core.text.probing.likelihood import choice_accuracy, perplexity
from cl_core.text.steps.loading import for_job, frozen_method
from cl_core.train.seeding import seed_stream

ProbeJob = Job[ProbeText, ProbeFacts]


@torch.no_grad()
def probe_text(job: ProbeJob) -> None:
    step = job.step
    method = frozen_method(job, step.parents.model, step.answering) if step.parents.model else _untouched(job)
    if step.harness:
        job.facts["probe"] = _by_harness(step, step.harness, method)
        return
    assert step.parents.data and step.metric
    examples = read_examples(job.store.folder(step.parents.data))
    if step.metric != PERPLEXITY:
        value = _prompted(job, method, examples)
    elif method.lm.is_encoder_decoder:
        raise UserError(f"an encoder-decoder model has no perplexity. Take {step.task} out of `probes`.")
    else:
        value = perplexity(method, [example.input for example in examples])
    job.facts["probe"] = {"metric": step.metric, "n_items": len(examples), "score": value}


def _untouched(job: ProbeJob) -> TextMethod:
    settings = job.step.backbone
    assert settings
    # A backbone from scratch gets the weights that training starts from.
    seed_stream(job.step.seed, "weights")
    lm = backbone_type(settings, False)(settings, job.step.context.backbone).build()
    return for_job(job, TextMethod(lm, {})).to(job.device).eval()


def _by_harness(step: ProbeText, task: HarnessTask, method: TextMethod) -> ProbeScore:
    from cl_core.text.probing.harness import harness_score

    if (file := step.context.harness_file) and content_of(Path(file)) != task.content:
        raise UserError(f"the files of {step.task} have changed since this run was planned. Run the command again.")
    return harness_score(method, task, file, step.metric)


def _prompted(job: ProbeJob, method: TextMethod, examples: list[Example]) -> float:
    step, template, inputs = job.step, method.lm.template, [example.input for example in examples]
    template.instructions[step.task] = step.prompt or ""
    room = TaskShape.of(template.encode(step.task, [(x.input, y) for x in examples for y in x.targets])).answer_room
    questions = template.questions(step.task, inputs, room)
    if warning := template.cut_warning(questions, f"inputs of {step.task}"):
        job.warn(warning)
    if step.metric == CHOICE:
        return choice_accuracy(method, questions, examples)
    answers = method.greedy_answers(questions, method.readied_for_any(questions), room)
    return score(step.context.metric, answers, [list(x.targets) for x in examples], inputs)
