"""An encoder-decoder such as T5, behind the interface of a causal language model."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from cl_core.text.batch import Batch
from cl_core.text.language_model import LanguageModel
from cl_core.train.precision import autocast


class EncoderDecoder(LanguageModel):
    """The encoder reads all before the answer, so only the answer's tokens have a loss."""

    def states(
        self, batch: Batch, shift: Tensor | None = None, start: Tensor | None = None, body: Any = None
    ) -> Tensor:
        """The decoder's at each position whose next token is the answer's, and the encoder's before those."""
        assert shift is None and start is None and body is None, "its entry must not say `encoder_decoder`"
        items, first = batch.items, self.model.config.decoder_start_token_id
        asked, mask = self._padded([x.tokens[: x.answer_start] for x in items])
        answers, _ = self._padded([[first, *x.tokens[x.answer_start :]] for x in items])
        with autocast(asked, self.bf16):
            read = self.model.get_encoder()(input_ids=asked, attention_mask=mask).last_hidden_state
            written = self._decoded(answers, read, mask, use_cache=False).last_hidden_state
        parts = (
            (own[: x.answer_start - 1], new[: len(x.tokens) - x.answer_start + 1])
            for x, own, new in zip(items, read.float(), written.float(), strict=True)
        )
        return torch.cat([part for pair in parts for part in pair])

    def decode(
        self, prompts: Sequence[Sequence[int]], room: int, choose: Callable[[Tensor], Tensor]
    ) -> list[list[int]]:
        (asked, mask), end, cache = self._padded(prompts), self.template.end, None
        read = self.model.get_encoder()(input_ids=asked, attention_mask=mask).last_hidden_state
        tokens = asked.new_full((len(asked), 1), self.model.config.decoder_start_token_id)
        while tokens.shape[1] <= room and not (tokens[:, 1:] == end).any(dim=1).all():
            output = self._decoded(tokens[:, -1:], read, mask, cache=cache, use_cache=True)
            cache = output.cache
            tokens = torch.cat([tokens, choose(self.logits(output.last_hidden_state[:, -1]))[:, None]], dim=1)
        return [row[: row.index(end) + 1] if end in row else row for row in tokens[:, 1:].tolist()]

    def _decoded(self, tokens: Tensor, read: Tensor, mask: Tensor, **options: Any) -> Any:
        decoder = self.model.get_decoder()
        return decoder(input_ids=tokens, encoder_hidden_states=read, encoder_attention_mask=mask, **options)

    def _padded(self, rows: Sequence[Sequence[int]]) -> tuple[Tensor, Tensor]:
        tokens = pad_sequence([torch.tensor(row) for row in rows], batch_first=True, padding_value=-1).to(self.device)
        return tokens.clamp(min=0), tokens >= 0
