"""One task as a method meets it, and its stages of training."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from cl_core.config.text import Rehearsal, TextTraining
from cl_core.errors import UserError
from cl_core.files import write_jsonl
from cl_core.jobs.job import Job
from cl_core.jobs.work import Work
from cl_core.store.steps import SAMPLES
from cl_core.store.tensors import share_unstored
from cl_core.text.batch import Batch
from cl_core.text.data.examples import training_pairs
from cl_core.text.feed import Feed, micro_batches
from cl_core.text.fixed_batch import FixedBatch
from cl_core.text.method import TextMethod, frozen_method, new_method
from cl_core.text.replay import kept_samples, write_samples
from cl_core.text.sequences import Encoded
from cl_core.text.steps import TrainFacts, TrainTask
from cl_core.train.optimise import Terms
from cl_core.train.precision import uses_bf16
from cl_core.train.stage import Pace, Stage

SECONDS_SAVED_PER_LOGIT = 3e-11
"""By compiling: some twenty passes over an fp32 logit, at an H100's 3 TB/s."""

Loss = Callable[["Lesson", Batch], Terms]


class Lesson(Work[TrainTask, TrainFacts]):
    def __init__(
        self, job: Job[TrainTask, TrainFacts], method: TextMethod, examples: list[Encoded], replayed: list[Encoded]
    ) -> None:
        super().__init__(job)
        self.method = method
        self.examples = examples
        self.replayed = replayed
        """Pseudo-samples from the replay step. A method may put others here before it calls `fit`."""
        self.settings = job.step.training
        self.is_first = not job.step.parents.model
        self.bf16 = uses_bf16(job, self.settings.precision)
        self.is_recorded = False
        self.progress = 0.0
        """The share of the current stage's steps that is done."""

    def step_inputs(self, batch: Batch) -> Mapping[str, Any]:
        """What the method's hook of that name gives for `batch`. A recorded step has called it beforehand."""
        if batch.step_inputs is not None:
            return batch.step_inputs
        given = self.method.step_inputs(self, batch)
        return {name: x.to(batch.device) if isinstance(x, Tensor) else x for name, x in given.items()}

    @cached_property
    def teacher(self) -> TextMethod:
        """The method as the previous task left it."""
        # Building a model draws random weights, which must not disturb the step that happens to ask first.
        assert self.step.parents.model, "the first task has no teacher"
        with torch.random.fork_rng(devices=[]):
            teacher = frozen_method(self.job, self.step.parents.model, twin=self.method)
        teacher.lm.bf16 = self.bf16
        return teacher

    @property
    def rehearsal(self) -> Rehearsal:
        if self.step.rehearsal is None:
            raise UserError("this method replays examples, so its entry needs `rehearsal` in `uses`. Add it.")
        return self.step.rehearsal

    def untrained(self) -> TextMethod:
        """The method as it was before any task."""
        method = new_method(self.job, self.step)
        share_unstored(method, self.method)
        method.lm.template.instructions = self.method.lm.template.instructions
        return method.to(self.device)

    def write_samples(self, tasks: Sequence[str]) -> list[Encoded]:
        """Pseudo-samples of `tasks`, for a method that declares `samples_itself`. They are stored with the step."""
        write_samples(self.job, self.method.eval(), tasks, len(self.examples), {})
        if failure := self.step.failed_replay(self.step.settings, self.facts):
            self.job.stop_unless_allowed(failure)
        return kept_samples(self.job.out, self.method)

    def keep_samples(self, rows: Iterable[Mapping[str, str]]) -> None:
        write_jsonl(self.job.out / SAMPLES, rows)

    def teacher_states(self, batch: Batch) -> Tensor:
        """The teacher's plain states. Those of pseudo-samples are computed once, since every epoch repeats them."""
        if not isinstance(batch, FixedBatch) and batch.replayed == {True} and not self.rehearsal.replay_noise:
            keys = [tuple(item.tokens) for item in batch.items]
            if all(key in self._replayed_states for key in keys):
                return torch.cat([self._replayed_states[key] for key in keys])
        return self.teacher.lm.states(batch)

    def teacher_input_logits(self, replayed: Encoded) -> Tensor:
        """What the teacher expects at each place of a pseudo-sample's input."""
        states = self._replayed_states[tuple(replayed.tokens)]
        return self.teacher.lm.logits(states[replayed.prompt_end - 1 : replayed.input_end - 1])

    @cached_property
    def _replayed_states(self) -> dict[tuple[int, ...], Tensor]:
        # In fixed batches, so that a resumed job rounds as the unbroken one did.
        size = self.settings.micro_batch_size or self.settings.batch_size
        states: dict[tuple[int, ...], Tensor] = {}
        for first in range(0, len(self.replayed), size):
            batch = Batch(self.replayed[first : first + size], self.job.device)
            parts = self.teacher.lm.states(batch).split(batch.lengths.tolist())
            states |= {tuple(item.tokens): part for item, part in zip(batch.items, parts, strict=True)}
        return states

    @property
    def task(self) -> str:
        return self.examples[0].task

    def old_examples(self, task: str) -> list[Encoded]:
        """An old task's real examples. Only a method that declares `old_data` is handed them."""
        pairs = training_pairs(self.job.store.folder(self.step.parents.data[task]))
        return self.method.lm.template.encode(task, pairs, replayed=True)

    def fit(
        self,
        loss: Loss,
        stage: str = "train",
        epochs: int | None = None,
        lr: float | None = None,
        one_task_per_batch: bool = False,
    ) -> None:
        """Train every parameter that requires a gradient, on `examples` and `replayed`."""
        settings, method, peak = self.settings, self.method.train(), lr or self.settings.lr
        feed = Feed(self, stage, epochs or settings.epochs, one_task_per_batch)
        steps = feed.steps_per_epoch

        def rate(epoch: int, index: int) -> float:
            step, total = epoch * steps + index, feed.epochs * steps
            is_level = settings.lr_decay == "none" and step >= int(settings.warmup * total)
            return peak if is_level else peak * schedule(step, total, settings.warmup)

        tokens = settings.batch_size * max(len(item.tokens) for item in feed.examples)
        method.lm.bf16 = self.bf16
        self.train(
            Stage(
                stage,
                method,
                feed.draw,
                lambda update: (loss(self, batch) for batch in micro_batches(self, update)),
                _optimiser(method, settings, peak),
                Pace(feed.epochs, steps, rate),
                settings.max_grad_norm,
                loss_may_backward=True,
                compiling_saves=SECONDS_SAVED_PER_LOGIT * tokens * len(method.lm.model.get_input_embeddings().weight),
                obstacle=self._obstacle(),
                bf16=self.bf16,
            ),
        )
        method.eval().lm.bf16 = self.is_recorded = False

    def _obstacle(self) -> str:
        if self.job.resources.activation_checkpointing:
            return "`activation_checkpointing` restores the random generator in the middle of a step"
        if not self.method.lm.takes_masks:
            return f"a backbone of the type {self.method.lm.model.config.model_type} builds its mask on the host"
        return ""


def schedule(step: int, total: int, warmup: float) -> float:
    """The share of the peak learning rate. It is never zero, so no step is wasted."""
    rising = int(warmup * total)
    return (step + 1) / rising if step < rising else (total - step) / (total - rising)


def _optimiser(method: TextMethod, settings: TextTraining, peak: float) -> torch.optim.Optimizer:
    parameters, rates = [x for x in method.parameters() if x.requires_grad], method.own_rates()
    groups = [
        {
            "params": [x for x in parameters if rates.get(x, peak) == rate and (x.ndim > 1) == is_matrix],
            "weight_decay": settings.weight_decay if is_matrix else 0.0,
            "lr_share": rate / peak,
        }
        for rate in dict.fromkeys([peak, *rates.values()])
        for is_matrix in (True, False)
    ]
    return torch.optim.AdamW(groups, betas=(0.9, 0.98), eps=settings.adam_epsilon, fused=True)
