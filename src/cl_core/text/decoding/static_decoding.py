"""Decoding for a GPU: every tensor stays in place, so that a token is one recorded step and the host never waits."""

from collections.abc import Callable, Sequence
from contextlib import closing

import torch
from torch import Tensor
from transformers import StaticCache

from cl_core.ranks.passes import in_shares
from cl_core.text.language_model import LanguageModel, additive_mask
from cl_core.train.cuda_graphs.runner import GraphRunner
from cl_core.train.cuda_graphs.trace import Tensors

TOKENS_BETWEEN_CHECKS = 8


class StaticDecoding:
    """`embedded` has the prompts, padded on the left, and `positions` is negative on the padding."""

    def __init__(
        self,
        lm: LanguageModel,
        embedded: Tensor,
        positions: Tensor,
        shift: Tensor | None,
        rooms: Sequence[int],
        choose: Callable[[Tensor], Tensor],
    ) -> None:
        self.lm, self.shift, self.rooms, self.choose = lm, shift, rooms, choose
        (count, width), device = positions.shape, positions.device
        # The last check of a graph takes one step more, and undoes it.
        longest = max(rooms) + 1
        self.slots = torch.arange(width + longest, device=device)
        self.cache = StaticCache(lm.model.config, len(self.slots))
        self.padding, self.width, self.owners = -positions[:, :1], width, lm.owners
        self.written = torch.zeros(count, longest, dtype=torch.long, device=device)
        self.count = torch.zeros(1, dtype=torch.long, device=device)
        self.limits = torch.tensor(rooms, device=device)
        self.is_done = torch.zeros(count, dtype=torch.bool, device=device)
        self._write(embedded, self.slots[:width])

    def finish(self) -> list[list[int]]:
        """Each row's new tokens, up to its end token or its room."""
        lm = self.lm
        if lm.graph_job:
            with closing(GraphRunner(lm.graph_job(), "generation", self._state, lm.bf16)) as runner:
                self._repeat(lambda: runner.run(self._step, {}) if runner.is_on else self._step({}))
                runner.check_now()
                lm.graph_job = lm.graph_job if runner.is_on else None
        else:
            self._repeat(lambda: self._step({}))
        rows = (row[:room] for row, room in zip(self.written.tolist(), self.rooms, strict=True))
        return [row[: row.index(lm.template.end) + 1] if lm.template.end in row else row for row in rows]

    def _repeat(self, step: Callable[[], object]) -> None:
        for number in range(1, max(self.rooms)):
            if number % TOKENS_BETWEEN_CHECKS == 0 and self.is_done.all():
                break
            step()

    def _state(self) -> Tensors:
        """A step's keys and values need no restoring, since taking it again overwrites them."""
        lengths = {f"layers.{at}.length": layer.cumulative_length for at, layer in enumerate(self.cache.layers)}
        return {"written": self.written, "count": self.count, "is_done": self.is_done} | lengths

    def _step(self, inputs: Tensors) -> Tensors:
        last = self.written.index_select(1, self.count - 1)
        return {"the logits": self._write(self.lm.embed(last), self.width - 1 + self.count)}

    def _write(self, embedded: Tensor, slots: Tensor) -> Tensor:
        """Read the tokens at `slots`, choose the next one, and return its logits."""
        # Padding sees itself, since a row of attention must have something to see.
        sees = (self.slots <= slots[:, None]) & (self.slots >= self.padding[:, None]) | (self.slots == slots[:, None])
        inputs = embedded if self.shift is None else embedded + self.shift[:, None]
        # A row that has run out of room goes on with the others, and must not leave the model's positions.
        positions = (slots - self.padding).clamp(0, self.lm.template.max_tokens - 1)
        given = inputs, additive_mask(sees, embedded), positions, self.owners
        logits = self.lm.logits(in_shares(self.lm.model, self._last_states, *given))
        chosen = self.choose(logits)
        self.written.index_copy_(1, self.count, chosen[:, None])
        self.count.add_(1)
        self.is_done.logical_or_((chosen == self.lm.template.end) | (self.count >= self.limits))
        return logits

    def _last_states(self, inputs: Tensor, mask: Tensor, positions: Tensor, owners: Tensor) -> Tensor:
        self.lm.owners = owners
        output = self.lm.model.base_model(
            inputs_embeds=inputs, attention_mask=mask, position_ids=positions, cache=self.cache, use_cache=True
        )
        return output.last_hidden_state[:, -1]
