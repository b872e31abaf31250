"""A batch as one flat run of tokens, so that no work is spent on padding."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from cl_core.text.model.sequences import Encoded

Span = Literal["all", "content", "answer"]
"""Predicted tokens: all but the first, all after the prompt, or the answer and the end token."""

FIELDS = ("length", "prompt_end", "input_end", "answer_start", "task", "replayed")
PACKED_WIDTH = 96


class Batch:
    """Tokenised examples, joined end to end into one sequence without padding.

    A *position* is an index into that sequence. A batch may be a micro-batch, which is one part of the examples of an
    update. Its length and contents differ from update to update, so a loss that runs as a [CUDA
    graph](plug-ins.md#cuda-graphs) must read them through `fixed()`.
    """

    step_inputs: Mapping[str, Any] | None = None

    def __init__(
        self, items: Sequence[Encoded], device: str, whole: Sequence[Encoded] | None = None, twin: "Batch | None" = None
    ) -> None:
        self.items, self.device, self.whole, self._twin = items, device, whole or items, twin
        self.whole_size = len(self.whole)
        self.share = len(items) / self.whole_size
        """The fraction of the update's examples that this batch holds. It is 1 unless this is a micro-batch. Multiply a
        term by it if the term does not come from `mean` or `lm.mean_loss`, so that it counts once per update."""

    def __len__(self) -> int:
        return len(self.items)

    def fixed(self) -> "Batch":
        """Return the same examples padded to a fixed shape if a CUDA graph is in use, and otherwise this batch.

        `mean`, `sums` and `members` ignore the padding. Any other computation over positions includes it.
        """
        return self if self._twin is None else self._twin

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.array([len(item.tokens) for item in self.items])

    @cached_property
    def tokens(self) -> Tensor:
        """The token ids of all examples, as one vector."""
        return self.put(np.concatenate([item.tokens for item in self.items]))

    @cached_property
    def example(self) -> Tensor:
        return self.put(self._example)

    @cached_property
    def position(self) -> Tensor:
        return self.put(self._position)

    @cached_property
    def _example(self) -> np.ndarray:
        return np.repeat(np.arange(len(self)), self.lengths)

    @cached_property
    def _position(self) -> np.ndarray:
        return np.concatenate([np.arange(length) for length in self.lengths])

    @cached_property
    def _fields(self) -> Tensor:
        return self.put(fields_of(self.items))

    def field(self, name: str) -> Tensor:
        """One of FIELDS, for each example. Examples of the same task have the same number for `task`."""
        return self._fields[:, FIELDS.index(name)]

    @property
    def replayed(self) -> frozenset[bool]:
        """Which of real (False) and replayed (True) examples it may hold."""
        return frozenset(item.replayed for item in self.items)

    def put(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    def part(self, rows: slice) -> "Batch":
        """Those examples, with any change that a method has made to `tokens`."""
        part = Batch(self.items[rows], self.device, self.whole)
        part.tokens = self.tokens[self.lengths[: rows.start].sum() : self.lengths[: rows.stop].sum()]
        return part

    def inputs_only(self, end: int) -> "Batch":
        return Batch([x.input_only(end) for x in self.items], self.device, [x.input_only(end) for x in self.whole])

    def predicting(self, span: Span) -> Tensor:
        """The positions whose next token lies in `span`."""
        first = np.array([_first_token(item, span) for item in self.items])[self._example]
        return self.put(
            np.flatnonzero((self._position + 1 >= first) & (self._position + 1 < self.lengths[self._example]))
        )

    def spread(self, losses: Tensor, positions: Tensor, span: Span) -> Tensor:
        """From one loss for each of `predicting(span)` to one for every position, which is zero outside the span."""
        return losses.new_zeros(len(self.tokens)).index_copy(0, positions, losses)

    def count(self, span: Span) -> int | Tensor:
        return sum(len(item.tokens) - _first_token(item, span) for item in self.whole)

    def mean(self, losses: Tensor, span: Span) -> Tensor:
        """Average `losses` over the tokens in `span`.

        `losses` has one entry for each position, which is the loss of the token that follows it. The sum is divided by
        the number of such tokens in the whole update, so the results of micro-batches add up to the exact mean.
        """
        return losses[self.predicting(span)].sum() / self.count(span)

    def sums(self, losses: Tensor, span: Span) -> Tensor:
        """Return, for each example, the sum of `losses` over its tokens in `span`. `losses` is as for `mean`."""
        positions = self.predicting(span)
        return losses.new_zeros(len(self)).index_add(0, self.example[positions], losses[positions])

    def members(self, ends: Sequence[int] | Tensor | None = None) -> Tensor:
        """Return a boolean matrix of examples by positions, which is true where a position belongs to an example.

        With `ends`, only the first `ends[i]` tokens of example `i` count.
        """
        if not isinstance(ends, Tensor):
            ends = self.field("length") if ends is None else self.put(np.array(ends))
        own = self.example == torch.arange(len(self), device=self.device)[:, None]
        return own & (self.position < ends[:, None])

    @cached_property
    def packed(self) -> tuple[Tensor, int, int]:
        """Each token's slot in a grid whose rows hold several examples end to end, and the grid's shape."""
        rows = min(len(self), math.ceil(self.lengths.sum() / max(PACKED_WIDTH, self.lengths.max())))
        filled = np.zeros(rows, dtype=np.int64)
        row, offset = np.zeros((2, len(self)), dtype=np.int64)
        for example in np.argsort(-self.lengths, kind="stable"):
            row[example] = filled.argmin()
            offset[example] = filled[row[example]]
            filled[row[example]] += self.lengths[example]
        width = int(filled.max())
        return self.put((row * width + offset)[self._example] + self._position), rows, width

    @cached_property
    def padded(self) -> tuple[Tensor, int, int]:
        """The same with one example per row."""
        width = int(self.lengths.max())
        return self.put(self._example * width + self._position), len(self), width


def fields_of(items: Sequence[Encoded]) -> np.ndarray:
    tasks = [item.task for item in items]
    return np.array(
        [(len(x.tokens), x.prompt_end, x.input_end, x.answer_start, tasks.index(x.task), x.replayed) for x in items]
    )


def _first_token(item: Encoded, span: Span) -> int:
    return {"all": 1, "content": item.prompt_end, "answer": item.answer_start}[span]
