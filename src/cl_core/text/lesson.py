"""One task as a method meets it, and its stages of training."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from cl_core.config.text import Rehearsal, TextTraining
from cl_core.errors import UserError
from cl_core.files import write_jsonl
from cl_core.jobs.flops import counting
from cl_core.jobs.job import Job
from cl_core.jobs.streams import restoring_generators
from cl_core.store.frozen import changed_weights, shared_weights
from cl_core.store.steps import SAMPLES
from cl_core.text.batch import Batch
from cl_core.text.batching.feed import Feed
from cl_core.text.batching.fixed_batch import FixedBatch, tabulate
from cl_core.text.batching.variety import TokenRedraws, TokenSwaps
from cl_core.text.data.examples import training_pairs
from cl_core.text.kinds import TrainFacts, TrainTask
from cl_core.text.model.sequences import Encoded, Pair
from cl_core.train.learner import Groups, optimiser_of, trained_parameters
from cl_core.train.optimise import Terms
from cl_core.train.precision import uses_bf16
from cl_core.train.stage import LrSchedule, Stage, StepPosition, Update
from cl_core.train.step_context import StepContext

SECONDS_SAVED_PER_LOGIT = 3e-11
"""By compiling: some twenty passes over an fp32 logit, at an H100's 3 TB/s."""

Loss = Callable[["Lesson", Batch], Terms]


Method = Any
"""The `TextMethod` that learns, whose own attributes a lesson cannot know."""


@dataclass(frozen=True)
class Supplies:
    """What a step makes for its lesson, and only if the method asks."""

    teacher: Callable[[], Method]
    untrained: Callable[[], Method]
    samples: Callable[[Sequence[str]], list[Encoded]]


class Lesson(StepContext[TrainTask, TrainFacts]):
    """What a text method is given to learn one task: the data, the teacher and the training loop.

    It also has the [shared members](#shared-members).
    """

    def __init__(
        self,
        job: Job[TrainTask, TrainFacts],
        method: Method,
        examples: list[Encoded],
        replayed: list[Encoded],
        supplies: Supplies,
    ) -> None:
        super().__init__(job)
        self.method, self._supplies = method, supplies
        self.examples = examples
        """The task's tokenised training examples."""
        self.replayed = replayed
        """The examples of old tasks that `fit` replays. They are the pseudo-samples, if the method lists `replay` under
        `uses`. A method may add others before it calls `fit`."""
        self.settings = job.step.training
        self.is_first = not job.step.parents.model
        """Whether this is the first task, in which case there is no teacher."""
        self.bf16 = uses_bf16(job, self.settings.precision)
        self.uses_graphs = False
        self.lr = self.settings.lr
        """The peak of the current stage."""
        self.progress = 0.0
        """The fraction of the current stage's updates that is done, from 0 to 1."""

    def step_inputs(self, batch: Batch) -> Mapping[str, Any]:
        """What the method's hook of that name gives for `batch`. A recorded step has called it beforehand."""
        if batch.step_inputs is not None:
            return batch.step_inputs
        given = self.method.step_inputs(self, batch)
        return {name: x.to(batch.device) if isinstance(x, Tensor) else x for name, x in given.items()}

    @cached_property
    def teacher(self) -> Method:
        """A frozen copy of the method as it was before this task. It is loaded when it is first used."""
        # Building a model draws random weights, which must not disturb the step that happens to ask first.
        with restoring_generators():
            teacher = self._supplies.teacher()
        teacher.lm.bf16 = self.bf16
        return teacher

    @property
    def rehearsal(self) -> Rehearsal:
        if self.step.rehearsal is None:
            raise UserError("this method replays examples, so its entry needs `rehearsal` in `uses`. Add it.")
        return self.step.rehearsal

    def untrained(self) -> Method:
        """The method as it was before any task."""
        return self._supplies.untrained()

    def write_samples(self, tasks: Sequence[str]) -> list[Encoded]:
        """Pseudo-samples of `tasks`, for a method that declares `samples_itself`. They are stored with the step."""
        return self._supplies.samples(tasks)

    def keep_samples(self, rows: Iterable[Mapping[str, str]]) -> None:
        write_jsonl(self.job.out / SAMPLES, rows)

    def teacher_states(self, batch: Batch) -> Tensor:
        """Return the teacher's last hidden states for `batch`.

        The states of pseudo-samples are cached where possible, because every epoch repeats them.
        """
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
    @counting()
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
        """The task's name."""
        return self.examples[0].task

    @property
    def size(self) -> int:
        """The number of the task's training examples."""
        return len(self.examples)

    def pairs(self) -> list[Pair]:
        """The inputs and answers of the task's own examples, as texts."""
        return training_pairs(self.job.store.folder(self.step.parents.data[self.task]))

    def old_examples(self, task: str) -> list[Encoded]:
        """Return the real training examples of an old task. The method's entry must say `old_data: replayed`."""
        pairs = training_pairs(self.job.store.folder(self.step.parents.data[task]))
        return self.method.lm.template.encode(task, pairs, replayed=True)

    def fit(
        self,
        loss: Loss,
        stage: str = "train",
        epochs: int | None = None,
        lr: float | None = None,
        one_task_per_batch: bool = False,
        joins_buffer: bool = False,
    ) -> None:
        """Run one stage of training on `examples` and `replayed`, minimising `loss(lesson, batch)`.

        Every parameter that requires a gradient is trained, with a new optimiser. The method is in eval mode before and
        after the call. To train in several stages, give each call its own `stage` name. `epochs` and `lr` override the
        settings of those names. With `one_task_per_batch`, no batch mixes tasks.

        The stage `train` fills the method's [buffer](plug-ins.md#buffers), if it has one. With `joins_buffer`, examples
        drawn from the buffer are added to each batch.
        """
        settings, method, peak = self.settings, self.method.train(), lr or self.settings.lr
        feed, passes = self._feed(stage, one_task_per_batch), epochs or settings.epochs
        steps, self.lr = feed.steps_per_epoch, peak
        pairs = self._pairs_by_id() if self.step.buffer and stage == "train" else {}
        if pairs:
            method.buffer.begin_task(self, passes)

        def offer(position: StepPosition) -> None:
            items = (item for own, _ in feed.draw(position.epoch, position.index) for item in own)
            method.buffer.offer(self.task, [pairs[id(item)] for item in items if id(item) in pairs])

        def draw(position: StepPosition) -> Iterator[Update]:
            self.progress = (position.epoch * steps + position.index) / (passes * steps)
            self.uses_graphs = position.uses_graphs
            for items, term in feed.draw(position.epoch, position.index):
                yield self.update_of([*items, *method.buffer.drawn(self)] if joins_buffer else items, term)

        def rate(epoch: int, index: int) -> float:
            step, total = epoch * steps + index, passes * steps
            is_level = settings.lr_decay == "none" and step >= int(settings.warmup * total)
            return peak if is_level else peak * schedule(step, total, settings.warmup)

        tokens = settings.batch_size * max(len(item.tokens) for item in feed.examples)
        method.lm.bf16 = self.bf16
        self.train(
            Stage(
                stage,
                method,
                draw,
                lambda update: (loss(self, batch) for batch in self.micro_batches(update)),
                optimiser_of(method, self, _groups(method, settings, peak)),
                LrSchedule(passes, steps, rate, peak),
                settings.max_grad_norm,
                starts_clean=True,
                learner=method,
                lesson=self,
                after_step=offer if pairs else None,
                compiling_saves=SECONDS_SAVED_PER_LOGIT * tokens * len(method.lm.model.get_input_embeddings().weight),
                obstacle=self._obstacle(),
                bf16=self.bf16,
            )
        )
        method.eval().lm.bf16 = self.uses_graphs = False
        if pairs:
            method.buffer.end_task(self.task, list(pairs.values()))
        if "teacher" in vars(self) and (names := changed_weights(method, shared_weights(method, self.teacher))):
            raise UserError(
                f"{type(method).__name__} has changed `{names[0]}`, which it shares with its teacher. Set "
                "`frozen_base: stored`, which gives the teacher weights of its own."
            )

    def usual_optimiser(self, groups: Groups) -> torch.optim.Optimizer:
        return torch.optim.AdamW(groups, self.lr, betas=(0.9, 0.98), eps=self.settings.adam_epsilon, fused=True)

    def _pairs_by_id(self) -> dict[int, Pair]:
        if len(pairs := self.pairs()) != len(self.examples):
            raise UserError(
                "the buffer fills from `lesson.examples`, so do not add to or remove from that list. "
                "Put further examples into `lesson.replayed`."
            )
        return dict(zip(map(id, self.examples), pairs, strict=True))

    def _feed(self, stage: str, one_task_per_batch: bool) -> Feed:
        rehearsal, variations = self.rehearsal if self.replayed else Rehearsal(), dict[str, TokenRedraws | TokenSwaps]()
        if share := self.step.distillation and self.step.distillation.replay_redraw:
            variations["replay redraw"] = TokenRedraws(self.replayed, share, self.teacher_input_logits)
        if rehearsal.replay_noise:
            variations["replay noise"] = TokenSwaps(self.replayed, rehearsal.replay_noise)
        mixed, apart = ([], self.replayed) if rehearsal.replay_schedule == "alternate" else (self.replayed, [])
        return Feed(
            self.examples + mixed,
            apart,
            self.settings.batch_size,
            variations,
            one_task_per_batch,
            lambda purpose, number: self.stream(purpose, stage, number),
        )

    def update_of(self, items: Sequence[Encoded], term: str = "") -> Update:
        if not self.uses_graphs:
            return Update(on_host=items, term=term, size=sum(len(item.tokens) for item in items))
        method = self.method
        table, form = tabulate(items, method.lm.template.max_tokens)
        tensors, constants = {"table": table}, {}
        for number, rows in enumerate(self._micro_rows(items)):
            for name, value in method.step_inputs(self, Batch(items[rows], "cpu", items)).items():
                if isinstance(value, Tensor | float):
                    tensors[f"{number} {name}"] = torch.as_tensor(value)
                else:
                    constants[f"{number} {name}"] = value
        return Update(tensors, (form, tuple(constants.items())), items, term, method.idle_parameters(items))

    def micro_batches(self, update: Update) -> Iterator[Batch]:
        items = update.on_host
        for number, rows in enumerate(self._micro_rows(items)):
            twin = None
            if isinstance(update.variant, tuple):
                form, constants = update.variant
                named = (*update.tensors.items(), *constants)
                own = {name.partition(" ")[2]: value for name, value in named if name.startswith(f"{number} ")}
                twin = FixedBatch(items, update.tensors["table"], form, rows, own)
            yield Batch(items[rows], self.device, items, twin)

    def _micro_rows(self, items: Sequence[Encoded]) -> list[slice]:
        size = self.settings.micro_batch_size or len(items)
        return [slice(first, first + size) for first in range(0, len(items), size)]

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


def _groups(method: Method, settings: TextTraining, peak: float) -> Groups:
    parameters, rates = trained_parameters(method), method.own_rates()
    return [
        {
            "params": [x for x in parameters if rates.get(x, peak) == rate and (x.ndim > 1) == is_matrix],
            "weight_decay": settings.weight_decay if is_matrix else 0.0,
            "lr_share": rate / peak,
        }
        for rate in dict.fromkeys([peak, *rates.values()])
        for is_matrix in (True, False)
    ]
