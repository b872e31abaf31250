"""A batch in one of a few fixed shapes, which a recorded step needs. All that it offers comes from one tensor.

Each example has a row, padded on the right. A causal model cannot see that padding, so only the loss must mask it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np
import torch
from torch import Tensor

from cl_core.text.batch import FIELDS, Batch, Span, fields_of
from cl_core.text.model.sequences import Encoded

SHORT_ANSWER = 16


@dataclass(frozen=True)
class Form:
    """What a graph depends on, beside the table's size."""

    answer_width: int
    """Logits of the answers are made for this many positions of each row."""
    replayed: frozenset[bool]


def tabulate(items: Sequence[Encoded], max_tokens: int) -> tuple[Tensor, Form]:
    """For each example, a row of its FIELDS and its tokens."""
    longest = max(len(item.tokens) for item in items)
    width = min(
        max_tokens, next(x for power in count(4) for x in (2**power, 3 * 2**power // 2) if x >= max(longest, 32))
    )
    table = np.zeros((len(items), len(FIELDS) + width), dtype=np.int64)
    table[:, : len(FIELDS)] = fields_of(items)
    for row, item in zip(table[:, len(FIELDS) :], items, strict=True):
        row[: len(item.tokens)] = item.tokens
    is_short = all(len(item.tokens) - item.answer_start <= SHORT_ANSWER for item in items)
    return torch.from_numpy(table), Form(SHORT_ANSWER if is_short else width, frozenset(x.replayed for x in items))


class FixedBatch(Batch):
    """The micro-batch `rows` of `table`, which was made from `whole`."""

    def __init__(
        self, whole: Sequence[Encoded], table: Tensor, form: Form, rows: slice, step_inputs: Mapping[str, Any]
    ) -> None:
        super().__init__(whole[rows], str(table.device), whole)
        self._table, self._form, self._rows, self.step_inputs = table, form, rows, step_inputs
        self._fields = table[rows, : len(FIELDS)]
        self.grid = table[rows, len(FIELDS) :]
        self.width = self.grid.shape[1]
        self._columns = torch.arange(self.width, device=table.device)

    @cached_property
    def tokens(self) -> Tensor:
        return self.grid.flatten()

    @cached_property
    def example(self) -> Tensor:
        return torch.arange(len(self) * self.width, device=self.device) // self.width

    @cached_property
    def position(self) -> Tensor:
        return self._columns.repeat(len(self))

    @property
    def replayed(self) -> frozenset[bool]:
        return self._form.replayed

    def inputs_only(self, end: int) -> "FixedBatch":
        fields = dict(zip(FIELDS, self._table[:, : len(FIELDS), None].unbind(dim=1), strict=True))
        tokens = self._table[:, len(FIELDS) :].masked_fill(self._columns >= fields["input_end"], end)
        fields |= dict.fromkeys(("length", "answer_start"), fields["input_end"] + 1)
        table, whole = torch.cat([*fields.values(), tokens], dim=1), [x.input_only(end) for x in self.whole]
        return FixedBatch(whole, table, replace(self._form, answer_width=1), self._rows, self.step_inputs or {})

    def predicting(self, span: Span) -> Tensor:
        """Distinct positions, among them all whose next token lies in `span`."""
        if span != "answer":
            return torch.arange(len(self) * self.width, device=self.device)
        columns = (self.field("answer_start")[:, None] - 1 + self._columns[: self._form.answer_width]) % self.width
        return (self.width * torch.arange(len(self), device=self.device)[:, None] + columns).flatten()

    def spread(self, losses: Tensor, positions: Tensor, span: Span) -> Tensor:
        return self._masked(super().spread(losses, positions, span), span).flatten()

    def count(self, span: Span) -> Tensor:
        return (self._table[:, :1] - _first_tokens(self._table, span)).sum()

    def mean(self, losses: Tensor, span: Span) -> Tensor:
        return self._masked(losses, span).sum() / self.count(span)

    def sums(self, losses: Tensor, span: Span) -> Tensor:
        return self._masked(losses, span).sum(dim=1)

    def _masked(self, losses: Tensor, span: Span) -> Tensor:
        following = self._columns + 1
        inside = (following >= _first_tokens(self._fields, span)) & (following < self._fields[:, :1])
        return losses.view(-1, self.width).masked_fill(~inside, 0)


def _first_tokens(fields: Tensor, span: Span) -> Tensor | int:
    return 1 if span == "all" else fields[:, FIELDS.index("prompt_end" if span == "content" else "answer_start"), None]
