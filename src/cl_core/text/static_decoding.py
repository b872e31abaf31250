"""Decoding for a GPU: every tensor stays in place, so that a token is one recorded step and the host never waits."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from transformers import StaticCache

from cl_core.text.language_model import LanguageModel, additive_mask
from cl_core.train.recorder import CaptureError, Recorder
from cl_core.train.trace import Tensors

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
        self.slots = torch.arange(width + max(rooms), device=device)
        self.cache = StaticCache(lm.model.config, len(self.slots))
        self.padding, self.width = -positions[:, :1], width
        self.written = torch.zeros(count, max(rooms), dtype=torch.long, device=device)
        self.count = torch.zeros(1, dtype=torch.long, device=device)
        self.limits = torch.tensor(rooms, device=device)
        self.is_done = torch.zeros(count, dtype=torch.bool, device=device)
        self._write(embedded, self.slots[:width])

    def finish(self) -> list[list[int]]:
        """Each row's new tokens, up to its end token or its room."""
        lm = self.lm
        recorder = Recorder(lm.device, [self], self._fall_back, is_trusted=lm.decodes_steadily) if lm.records else None
        for number in range(1, max(self.rooms)):
            if number % TOKENS_BETWEEN_CHECKS == 0 and self.is_done.all():
                break
            try:
                recorder.run(self._step, {}) if recorder and recorder.is_on else self._step({})
            except CaptureError as error:
                assert recorder
                recorder.give_up(f"the GPU could not record it ({error})")
                self._step({})
        lm.decodes_steadily |= bool(recorder and recorder.is_on and recorder.replays)
        rows = (row[:room] for row, room in zip(self.written.tolist(), self.rooms, strict=True))
        return [row[: row.index(lm.template.end) + 1] if lm.template.end in row else row for row in rows]

    def _fall_back(self, fault: str) -> None:
        self.lm.records = False
        print(f"Generation runs eagerly, because {fault}.")

    def _step(self, inputs: Tensors) -> Tensors:
        last = self.written.index_select(1, self.count - 1)
        self._write(self.lm.embed(last), self.width - 1 + self.count)
        return {}

    def _write(self, embedded: Tensor, slots: Tensor) -> None:
        """Read the tokens at `slots`, and choose the next one."""
        # Padding sees itself, since a row of attention must have something to see.
        sees = (self.slots <= slots[:, None]) & (self.slots >= self.padding[:, None]) | (self.slots == slots[:, None])
        output = self.lm.model.base_model(
            inputs_embeds=embedded if self.shift is None else embedded + self.shift[:, None],
            attention_mask=additive_mask(sees, embedded),
            # A row that has run out of room goes on with the others, and must not leave the model's positions.
            position_ids=(slots - self.padding).clamp(0, self.lm.template.max_tokens - 1),
            cache=self.cache,
            use_cache=True,
        )
        chosen = self.choose(self.lm.logits(output.last_hidden_state[:, -1]))
        self.written.index_copy_(1, self.count, chosen[:, None])
        self.count.add_(1)
        self.is_done.logical_or_((chosen == self.lm.template.end) | (self.count >= self.limits))
