"""The text cases: GPT-2 (124M) under the paper's recipe."""

from dataclasses import replace

import torch

from cl_core.config.text import Replay
from cl_core.jobs.job import Job
from cl_core.text import lesson as lessons
from cl_core.text.data.examples import training_pairs
from cl_core.text.decoding.generation import generate
from cl_core.text.method import TextMethod
from cl_core.text.model.sequences import Encoded
from cl_core.text.steps.loading import new_method
from cl_core.text.steps.train_task import new_lesson
from cl_core.train.stage import StepPosition, Trainer
from speed import plain_text
from speed.bench import Bench, stepping, trainer_of
from speed.timing import Case

RANDOM_GPT2 = {"backbone": "scratch", "layers": 12, "width": 768, "heads": 12}


def _setting(bench: Bench) -> tuple[Job, TextMethod, list[Encoded], list[Encoded]]:
    """The job of a second task, its method, its examples, and those of the first task as pseudo-samples."""
    tasks = ["demo_intents", "demo_reports"] if bench.offline else ["banking", "rnnlg_restaurant"]
    settings = {"compilation": "always"} | (RANDOM_GPT2 if bench.offline else {})
    study = {"recipe": "gpt2", "methods": ["pcgr"], "fwt": False, "settings": settings}
    jobs = [
        bench.last_job(bench.plan(study | {"orders": {"o": order}}), "train_task", ("backbone", f"data {order[-1]}"))
        for order in (tasks[:1], tasks)
    ]
    method = _model(bench, jobs[1])
    old, new = (
        method.lm.template.encode(task, training_pairs(job.store.folder(job.step.parents.data[task])))
        for task, job in zip(tasks, jobs, strict=True)
    )
    return jobs[1], method, new, [replace(item, replayed=True) for item in old]


def _model(bench: Bench, job: Job) -> TextMethod:
    torch.manual_seed(0)
    method = new_method(job, job.step)
    if bench.offline:
        method.lm.model.resize_token_embeddings(50257, mean_resizing=False)
    return method.to(bench.device)


def _pcgr(bench: Bench) -> tuple[lessons.Lesson, Trainer]:
    job, method, examples, replayed = _setting(bench)
    lesson = new_lesson(job, method, examples, replayed[:24])
    lesson.teacher = _model(bench, job).eval().requires_grad_(False)
    lesson.teacher.lm.bf16 = lesson.bf16
    return lesson, trainer_of(lessons, lambda: method.learn(lesson))


def pcgr_step(bench: Bench) -> Case:
    (_, ours), (lesson, eager) = _pcgr(bench), _pcgr(bench.as_in_0_2())
    optimiser, steps = torch.optim.AdamW(lesson.method.parameters(), 5e-5, betas=(0.9, 0.98)), bench.sized(1, 20)
    positions = (StepPosition(*divmod(step, eager.stage.schedule.steps_per_epoch), False) for step in range(steps))
    drawn = [[update.on_host for update in eager.stage.draw(position)] for position in positions]

    def plain(number: int) -> int:
        for pair in drawn:
            for items, teacher in zip(pair, (None, lesson.teacher), strict=True):
                plain_text.update(lesson.method, teacher, items, optimiser)
        return steps

    tokens = sum(len(item.tokens) for pair in drawn for items in pair for item in items) / steps
    return Case(
        f"a real and a pseudo batch of 8, {tokens:.0f} tokens in all",
        plain,
        stepping(ours, lambda number: range(steps)),
        rounds=3,
        eager=stepping(eager, lambda number: range(steps)),
        # Every round has the same batches, so even the rarest shape is recorded by then.
        warm_ups=5 if ours.uses_graphs else 1,
        goal_s=0.018,
    )


def generation(bench: Bench) -> Case:
    _, method, _, replayed = _setting(bench)
    lm, count = method.eval().lm, bench.sized(16, 256)
    # The mean lengths of the task's examples, since a model that has not learned it seldom ends by itself.
    written = round(sum(len(item.tokens) - item.prompt_end for item in replayed) / len(replayed))
    answered = round(sum(len(item.tokens) - item.answer_start for item in replayed) / len(replayed))
    prompts = [lm.template.prompt(replayed[0].task)] * count
    questions = [item.tokens[: item.answer_start] for item in replayed[:count]]

    def plain(number: int) -> None:
        for first in range(0, count, 64):
            plain_text.generate(lm, prompts[first : first + 64], written, Replay())
            plain_text.generate(lm, questions[first : first + 64], answered, None)

    def ours(number: int) -> None:
        generate(lm, prompts, written, Replay())
        generate(lm, questions, answered)

    return Case(
        f"{count} samples of {written} tokens, and {count} answers of {answered}", plain, ours, bench.sized(2, 5)
    )
