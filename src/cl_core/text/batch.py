"""A batch as one flat run of tokens, so that no work is spent on padding."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from cl_core.text.sequences import Encoded

Span = Literal["all", "content", "answer"]
"""Predicted tokens: all but the first, all after the prompt, or the answer and the end token."""

PACKED_WIDTH = 96


class Batch:
    """`whole` is all that the optimiser step covers. Means divide by its size, so micro-batches add up exactly."""

    def __init__(self, items: Sequence[Encoded], device: str, whole: Sequence[Encoded] | None = None) -> None:
        self.items, self.device, self.whole = items, device, whole or items
        self.lengths = np.array([len(item.tokens) for item in items])
        self._example = np.repeat(np.arange(len(items)), self.lengths)
        self._position = np.concatenate([np.arange(length) for length in self.lengths])
        self.tokens = self.put(np.concatenate([item.tokens for item in items]))
        self.example = self.put(self._example)
        self.position = self.put(self._position)
        self.share = len(items) / len(self.whole)

    def __len__(self) -> int:
        return len(self.items)

    def put(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    def inputs_only(self, end: int) -> "Batch":
        return Batch([x.input_only(end) for x in self.items], self.device, [x.input_only(end) for x in self.whole])

    def predicting(self, span: Span) -> Tensor:
        """The positions whose next token lies in `span`."""
        first = np.array([_first_token(item, span) for item in self.items])[self._example]
        return self.put(
            np.flatnonzero((self._position + 1 >= first) & (self._position + 1 < self.lengths[self._example]))
        )

    def count(self, span: Span) -> int:
        return sum(len(item.tokens) - _first_token(item, span) for item in self.whole)

    def mean(self, losses: Tensor, span: Span) -> Tensor:
        """`losses` has one entry per position: the loss of the token that follows it."""
        return losses[self.predicting(span)].sum() / self.count(span)

    def sums(self, losses: Tensor, span: Span) -> Tensor:
        """The loss of each example."""
        positions = self.predicting(span)
        return losses.new_zeros(len(self)).index_add(0, self.example[positions], losses[positions])

    def members(self, ends: Sequence[int] | None = None) -> Tensor:
        """Examples x positions: which positions are an example's own, up to its entry in `ends`."""
        own = self._example == np.arange(len(self))[:, None]
        return self.put(own if ends is None else own & (self._position < np.array(ends)[:, None]))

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


def _first_token(item: Encoded, span: Span) -> int:
    return {"all": 1, "content": item.prompt_end, "answer": item.answer_start}[span]
