"""Trains a text method on one task, or Multi on all of them."""

from collections.abc import Sequence
from dataclasses import asdict

from cl_core.data.findings import Findings
from cl_core.errors import UserError
from cl_core.files import write_json
from cl_core.jobs.job import Job
from cl_core.store.frozen import share_unstored, unstored
from cl_core.store.steps import MEMORY
from cl_core.store.tensors import save_weights
from cl_core.text.data.examples import training_pairs
from cl_core.text.kinds import TrainFacts, TrainTask
from cl_core.text.lesson import Lesson, Supplies
from cl_core.text.method import TaskShape, TextMethod
from cl_core.text.model.sequences import Encoded, Pair, Template
from cl_core.text.model.token_losses import judge_losses, token_losses
from cl_core.text.steps.generate_replay import kept_samples, stored_samples, write_samples
from cl_core.text.steps.loading import frozen_method, new_method, restore
from cl_core.train.attributes import noting_attributes
from cl_core.train.learner import checked_memory
from cl_core.train.seeding import seed_stream


def train_task(job: Job[TrainTask, TrainFacts]) -> None:
    step, parents = job.step, job.step.parents
    seed_stream(step.seed, "weights")
    method = new_method(job, step)
    if parents.model:
        restore(method, job.store, parents.model, step.learner).to(job.device)
    if step.scrubbed:
        job.warn(
            f"the method's memory lacks the texts that were deleted when {', '.join(step.scrubbed)} was forgotten."
        )
    examples = []
    for task in step.task:
        if instruction := job.store.facts(parents.data[task]).get("instruction"):
            method.lm.template.instructions[task] = instruction
        pairs = training_pairs(job.store.folder(parents.data[task]))
        _check_tokens(job, method.lm.template, task, pairs)
        encoded = method.lm.template.encode(task, pairs)
        if warning := method.lm.template.cut_warning(encoded, f"training examples of {task}"):
            job.warn(warning)
        examples += encoded
        method.tasks[task] = TaskShape.of(encoded)
        seed_stream(step.seed, task, "weights")
        method.add_task(task)
    replayed = stored_samples(job.store, parents.replay, method) if parents.replay else []
    with noting_attributes(job, method.to(job.device).eval(), parents.model):
        method.learn(new_lesson(job, method, examples, replayed))

    save_weights(job.out, method)
    write_json(job.out / MEMORY, checked_memory(method))
    job.facts["tasks"] = {task: asdict(shape) for task, shape in method.tasks.items()}
    job.facts["parameters"] = sum(parameter.numel() for parameter in method.parameters())
    job.facts.setdefault("trained_parameters", 0)
    job.facts["left_out_bytes"] = sum(x.numel() * x.element_size() for x in set(unstored(method).values()))
    job.facts.setdefault("step_mode", "recorded" if job.uses_graphs else "eager")
    if method.lm.template.instructions:
        job.facts["instructions"] = method.lm.template.instructions
    if method.lm.revision:
        job.facts["backbone"] = method.lm.revision


def _check_tokens(job: Job[TrainTask, TrainFacts], template: Template, task: str, pairs: list[Pair]) -> None:
    if not (unchecked := job.step.context.unchecked.get(task)):
        return
    findings, backbone = Findings(task, unchecked.allowed), job.step.backbone_in(None)
    try:
        losses = token_losses(template, pairs, unchecked.metric if backbone.writes_answers else None)
        judge_losses(losses, "training", backbone.name_key, findings)
    except UserError as error:
        raise UserError(f"tasks.{task}: {error}") from None
    for caution in findings.cautions:
        job.warn(caution)


def new_lesson(
    job: Job[TrainTask, TrainFacts], method: TextMethod, examples: list[Encoded], replayed: list[Encoded]
) -> Lesson:
    def teacher() -> TextMethod:
        assert job.step.parents.model, "the first task has no teacher"
        # A plug-in may change the pretrained weights, which must not reach its teacher.
        shares = not job.step.learner.code or job.step.backbone.frozen_base != "stored"
        return frozen_method(job, job.step.parents.model, twin=method if shares else None)

    def untrained() -> TextMethod:
        share_unstored(fresh := new_method(job, job.step), method)
        fresh.lm.template.instructions = method.lm.template.instructions
        return fresh.to(job.device)

    def samples(tasks: Sequence[str]) -> list[Encoded]:
        write_samples(job, method.eval(), tasks, len(examples), {})
        if failure := job.step.failed_replay(job.step.settings, job.facts):
            job.stop_unless_allowed(failure)
        return kept_samples(job.out, method)

    return Lesson(job, method, examples, replayed, Supplies(teacher, untrained, samples))
