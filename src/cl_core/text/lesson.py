"""One task as a method meets it, and the one loop that trains every text method."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache

import torch
from torch import Tensor, nn

from cl_core.config.text import Rehearsal, TextTraining
from cl_core.runtime.job import Job
from cl_core.runtime.optimise import Terms, optimise, set_learning_rate
from cl_core.runtime.precision import uses_bf16
from cl_core.runtime.seeding import numpy_stream
from cl_core.text.batch import Batch
from cl_core.text.data.examples import training_pairs
from cl_core.text.method import TextMethod, load_method
from cl_core.text.sequences import Encoded
from cl_core.text.variety import TokenSwaps

Loss = Callable[["Lesson", Batch], Terms]


class Lesson:
    def __init__(self, job: Job, method: TextMethod, examples: list[Encoded], replayed: list[Encoded]) -> None:
        self.job, self.method = job, method
        self.examples = examples
        self.replayed = replayed
        """Pseudo-samples from the replay step. A method may put others here before it calls `fit`."""
        self.settings = job.read(TextTraining)
        self.is_first = not job.has_parent("model")
        self.bf16 = uses_bf16(job, self.settings.precision)
        self.progress = 0.0
        """The share of the current stage's steps that is done."""

    @cached_property
    def teacher(self) -> TextMethod:
        """The method as the previous task left it."""
        # Building a model draws random weights, which must not disturb the step that happens to ask first.
        with torch.random.fork_rng(devices=[]):
            teacher = load_method(self.job, "model")
        teacher.lm.bf16 = self.bf16
        return teacher

    @cached_property
    def rehearsal(self) -> Rehearsal:
        return self.job.read(Rehearsal)

    def teacher_states(self, batch: Batch) -> Tensor:
        """The teacher's plain states. Those of pseudo-samples are computed once, since every epoch repeats them."""
        if all(item.replayed for item in batch.items) and not self.rehearsal.replay_noise:
            keys = [tuple(item.tokens) for item in batch.items]
            if all(key in self._replayed_states for key in keys):
                return torch.cat([self._replayed_states[key] for key in keys])
        return self.teacher.lm.states(batch)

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
        return self.method.lm.template.encode(task, training_pairs(self.job.parent(f"data {task}")), replayed=True)

    def fit(
        self,
        loss: Loss,
        stage: str = "train",
        epochs: int | None = None,
        lr: float | None = None,
        one_task_per_batch: bool = False,
    ) -> None:
        """Train every parameter that requires a gradient, on `examples` and `replayed`."""
        settings, job = self.settings, self.job
        epochs, size = epochs or settings.epochs, settings.batch_size
        rehearsal = self.rehearsal if self.replayed else Rehearsal()
        alternates = bool(self.replayed) and rehearsal.replay_schedule == "alternate"
        vary = TokenSwaps(self.replayed, rehearsal.replay_noise)
        examples = self.examples if alternates else self.examples + self.replayed
        steps_per_epoch = math.ceil(len(examples) / size)
        parameters = [parameter for parameter in self.method.train().parameters() if parameter.requires_grad]
        optimiser = _optimiser(parameters, settings)

        @lru_cache(maxsize=1)
        def shuffled(epoch: int) -> list[Encoded]:
            order = numpy_stream(job["seed"], job["task"], "batches", stage, epoch).permutation(len(examples))
            return [examples[index] for index in order]

        def update(items: Sequence[Encoded], step: int) -> Terms:
            if vary.share:
                stream = numpy_stream(job["seed"], job["task"], "replay noise", stage, step)
                items = [vary(item, stream) for item in items]
            optimiser.zero_grad()
            terms = self.accumulate(loss, items)
            if settings.max_grad_norm:
                nn.utils.clip_grad_norm_(parameters, settings.max_grad_norm, foreach=True)
            optimiser.step()
            return terms

        def take_step(epoch: int, index: int) -> Terms:
            step, total = epoch * steps_per_epoch + index, epochs * steps_per_epoch
            self.progress = step / total
            set_learning_rate(optimiser, (lr or settings.lr) * schedule(step, total, settings.warmup))
            terms = dict(update(shuffled(epoch)[index * size : (index + 1) * size], step))
            if alternates:
                stream = numpy_stream(job["seed"], job["task"], "replayed batches", stage, step)
                pool = [self.replayed[at] for at in stream.permutation(len(self.replayed))]
                pool = [item for item in pool if item.task == pool[0].task] if one_task_per_batch else pool
                terms["replay"] = update(pool[:size], step)["loss"]
                terms["loss"] = terms["loss"] + terms["replay"]
            return terms

        self.method.lm.bf16 = self.bf16
        optimise(job, stage, self.method, optimiser, epochs, steps_per_epoch, take_step)
        self.method.eval().lm.bf16 = False

    def accumulate(self, loss: Loss, items: Sequence[Encoded]) -> Terms:
        """Add the gradient of one batch, a micro-batch at a time."""
        size = self.settings.micro_batch_size or len(items)
        totals: dict[str, torch.Tensor] = {}
        for first in range(0, len(items), size):
            terms = loss(self, Batch(items[first : first + size], self.job.device, whole=items))
            if terms["loss"].requires_grad:
                terms["loss"].backward()
            totals |= {name: totals.get(name, 0) + value.detach() for name, value in terms.items()}
        return totals


def schedule(step: int, total: int, warmup: float) -> float:
    """The share of the peak learning rate. It is never zero, so no step is wasted."""
    rising = int(warmup * total)
    return (step + 1) / rising if step < rising else (total - step) / (total - rising)


def _optimiser(parameters: list[nn.Parameter], settings: TextTraining) -> torch.optim.Optimizer:
    groups = [
        {"params": [x for x in parameters if x.ndim > 1], "weight_decay": settings.weight_decay},
        {"params": [x for x in parameters if x.ndim <= 1], "weight_decay": 0.0},
    ]
    return torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True)
