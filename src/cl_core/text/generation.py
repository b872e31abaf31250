"""Batched decoding with a key-value cache. Finished sequences leave the batch."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from cl_core.config.text import Replay
from cl_core.text.language_model import LanguageModel

BATCH_SIZE = 64


@dataclass(frozen=True)
class Continuation:
    text: str
    ended: bool
    """False if it hit the length limit before an end token."""


@torch.no_grad()
def generate(
    lm: LanguageModel,
    prompts: Sequence[Sequence[int]],
    max_new_tokens: int,
    sampling: Replay | None = None,
    shift: Tensor | None = None,
    start: Tensor | None = None,
    batch_size: int = BATCH_SIZE,
) -> list[Continuation]:
    """Greedy unless `sampling` is given. `shift` and `start` have a row per prompt, as in `LanguageModel.states`."""
    results: dict[int, Continuation] = {}
    by_length = sorted(range(len(prompts)), key=lambda index: len(prompts[index]))
    for first in range(0, len(prompts), batch_size):
        results |= _decode(lm, prompts, by_length[first : first + batch_size], max_new_tokens, sampling, shift, start)
    return [results[index] for index in range(len(prompts))]


def _decode(
    lm: LanguageModel,
    prompts: Sequence[Sequence[int]],
    active: list[int],
    max_new_tokens: int,
    sampling: Replay | None,
    shift: Tensor | None,
    start: Tensor | None,
) -> dict[int, Continuation]:
    end, width = lm.template.end, max(len(prompts[index]) for index in active)
    tokens = torch.tensor([[end] * (width - len(prompts[i])) + list(prompts[i]) for i in active], device=lm.device)
    padding = torch.tensor([width - len(prompts[index]) for index in active], device=lm.device)
    positions = torch.arange(width, device=lm.device) - padding[:, None]
    mask = positions >= 0
    rows = torch.tensor(active, device=lm.device)
    embedded = lm.embed(tokens)
    if start is not None:
        embedded = torch.where((positions == 0)[..., None], start[rows, None], embedded)

    written: dict[int, list[int]] = {index: [] for index in active}
    room = {index: min(max_new_tokens, lm.template.max_tokens - len(prompts[index])) for index in active}
    cache = None
    while True:
        lm.owners = rows[:, None]
        output = lm.model.base_model(
            inputs_embeds=embedded if shift is None else embedded + shift[rows, None],
            attention_mask=mask,
            position_ids=positions.clamp(min=0),
            cache=cache,
            use_cache=True,
        )
        cache, logits = output.cache, lm.logits(output.last_hidden_state[:, -1])
        chosen = sample_tokens(logits, sampling) if sampling else logits.argmax(dim=1)
        for index, token in zip(active, chosen.tolist(), strict=True):
            written[index].append(token)
        going = [
            at for at, index in enumerate(active) if written[index][-1] != end and len(written[index]) < room[index]
        ]
        if not going:
            break
        if len(going) < len(active):
            active, keep = [active[at] for at in going], torch.tensor(going, device=lm.device)
            cache.batch_select_indices(keep)
            rows, mask, positions, chosen = rows[keep], mask[keep], positions[keep], chosen[keep]
        embedded, positions = lm.embed(chosen[:, None]), positions[:, -1:] + 1
        mask = torch.cat([mask, mask.new_ones(len(mask), 1)], dim=1)

    decode = lm.template.tokenizer.decode
    return {index: Continuation(decode([x for x in new if x != end]), new[-1] == end) for index, new in written.items()}


def sample_tokens(logits: Tensor, settings: Replay) -> Tensor:
    """Temperature, then top-k, then top-p."""
    best, tokens = (logits / settings.temperature).topk(min(settings.top_k, logits.shape[1]))
    chances = best.softmax(dim=1)
    chances = chances * (chances.cumsum(dim=1) - chances < settings.top_p)
    return tokens.gather(1, torch.multinomial(chances, 1))[:, 0]
