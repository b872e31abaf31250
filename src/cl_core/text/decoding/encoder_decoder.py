"""An encoder-decoder such as T5, behind the interface of a causal language model."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from cl_core.ranks.passes import in_shares
from cl_core.text.batch import Batch
from cl_core.text.language_model import LanguageModel


class EncoderDecoder(LanguageModel):
    """The encoder reads all before the answer, so only the answer's tokens have a loss."""

    def _states(self, batch: Batch, shift: Tensor | None, start: Tensor | None, body: Any, first: int = 0) -> Tensor:
        """The decoder's at each position whose next token is the answer's, and the encoder's before those."""
        assert shift is None and start is None and body is None, (
            "the method's config entry must not say `encoder_decoder`"
        )
        items, opening = batch.items, self.model.config.decoder_start_token_id
        asked, mask = self._padded([x.tokens[: x.answer_start] for x in items])
        answers, _ = self._padded([[opening, *x.tokens[x.answer_start :]] for x in items])
        with self.mixed_precision(asked):
            read = self._encoded(asked, mask)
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

        def next_states(last: Tensor, read: Tensor, mask: Tensor) -> Tensor:
            nonlocal cache
            output = self._decoded(last, read, mask, cache=cache, use_cache=True)
            cache = output.cache
            return output.last_hidden_state[:, -1]

        read = in_shares(self.model, self._encoded, asked, mask)
        tokens = asked.new_full((len(asked), 1), self.model.config.decoder_start_token_id)
        while tokens.shape[1] <= room and not (tokens[:, 1:] == end).any(dim=1).all():
            states = in_shares(self.model, next_states, tokens[:, -1:], read, mask)
            tokens = torch.cat([tokens, choose(self.logits(states))[:, None]], dim=1)
        return [row[: row.index(end) + 1] if end in row else row for row in tokens[:, 1:].tolist()]

    def _encoded(self, tokens: Tensor, mask: Tensor) -> Tensor:
        return self.model.get_encoder()(input_ids=tokens, attention_mask=mask).last_hidden_state

    def _decoded(self, tokens: Tensor, read: Tensor, mask: Tensor, **options: Any) -> Any:
        decoder = self.model.get_decoder()
        return decoder(input_ids=tokens, encoder_hidden_states=read, encoder_attention_mask=mask, **options)

    def _padded(self, rows: Sequence[Sequence[int]]) -> tuple[Tensor, Tensor]:
        tokens = pad_sequence([torch.tensor(row) for row in rows], batch_first=True, padding_value=-1).to(self.device)
        return tokens.clamp(min=0), tokens >= 0
