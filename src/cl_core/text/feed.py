"""Draws the updates of a text stage, and hands each to the loss as micro-batches."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from cl_core.config.text import Rehearsal
from cl_core.text.batch import Batch
from cl_core.text.fixed_batch import FixedBatch, tabulate
from cl_core.text.sequences import Encoded
from cl_core.text.variety import TokenRedraws, TokenSwaps
from cl_core.train.stage import Moment, Update

if TYPE_CHECKING:
    from cl_core.text.lesson import Lesson


class Feed:
    def __init__(self, lesson: "Lesson", stage: str, epochs: int, one_task_per_batch: bool) -> None:
        self.lesson, self.stage, self.epochs, self.one_task_per_batch = lesson, stage, epochs, one_task_per_batch
        rehearsal = lesson.rehearsal if lesson.replayed else Rehearsal()
        self.alternates = bool(lesson.replayed) and rehearsal.replay_schedule == "alternate"
        self.variations: dict[str, TokenRedraws | TokenSwaps] = {}
        if share := lesson.step.distillation and lesson.step.distillation.replay_redraw:
            self.variations["replay redraw"] = TokenRedraws(lesson.replayed, share, lesson.teacher_input_logits)
        if rehearsal.replay_noise:
            self.variations["replay noise"] = TokenSwaps(lesson.replayed, rehearsal.replay_noise)
        self.examples = lesson.examples if self.alternates else lesson.examples + lesson.replayed
        self.size = lesson.settings.batch_size
        self.steps_per_epoch = math.ceil(len(self.examples) / self.size)
        self._order = lru_cache(maxsize=1)(lambda epoch: self._stream("batches", epoch).permutation(len(self.examples)))

    def draw(self, moment: Moment) -> Iterator[Update]:
        lesson, step = self.lesson, moment.epoch * self.steps_per_epoch + moment.index
        lesson.progress, lesson.is_recorded = step / (self.epochs * self.steps_per_epoch), moment.is_recorded
        chosen = self._order(moment.epoch)[moment.index * self.size : (moment.index + 1) * self.size]
        yield self._update([self.examples[at] for at in chosen], step)
        if self.alternates:
            pool = [
                lesson.replayed[at] for at in self._stream("replayed batches", step).permutation(len(lesson.replayed))
            ]
            pool = [item for item in pool if item.task == pool[0].task] if self.one_task_per_batch else pool
            yield self._update(pool[: self.size], step, "replay")

    def _stream(self, purpose: str, number: int) -> np.random.RandomState:
        return self.lesson.stream(purpose, self.stage, number)

    def _update(self, items: Sequence[Encoded], step: int, term: str = "") -> Update:
        for purpose, vary in self.variations.items():
            stream = self._stream(purpose, step)
            items = [vary(item, stream) for item in items]
        return update_of(self.lesson, items, term)


def update_of(lesson: "Lesson", items: Sequence[Encoded], term: str = "") -> Update:
    if not lesson.is_recorded:
        return Update(on_host=items, term=term)
    method = lesson.method
    table, form = tabulate(items, method.lm.template.max_tokens)
    tensors, constants = {"table": table}, {}
    for number, rows in enumerate(_micro_rows(lesson, items)):
        for name, value in method.step_inputs(lesson, Batch(items[rows], "cpu", items)).items():
            if isinstance(value, Tensor | float):
                tensors[f"{number} {name}"] = torch.as_tensor(value)
            else:
                constants[f"{number} {name}"] = value
    return Update(tensors, (form, tuple(constants.items())), items, term, method.idle_parameters(items))


def micro_batches(lesson: "Lesson", update: Update) -> Iterator[Batch]:
    items = update.on_host
    for number, rows in enumerate(_micro_rows(lesson, items)):
        twin = None
        if isinstance(update.variant, tuple):
            form, constants = update.variant
            named = (*update.tensors.items(), *constants)
            own = {name.partition(" ")[2]: value for name, value in named if name.startswith(f"{number} ")}
            twin = FixedBatch(items, update.tensors["table"], form, rows, own)
        yield Batch(items[rows], lesson.device, items, twin)


def _micro_rows(lesson: "Lesson", items: Sequence[Encoded]) -> list[slice]:
    size = lesson.settings.micro_batch_size or len(items)
    return [slice(first, first + size) for first in range(0, len(items), size)]
