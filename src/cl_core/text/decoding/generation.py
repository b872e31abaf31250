"""Batched decoding with a key-value cache. On a CPU, finished sequences leave the batch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import torch
from torch import Tensor

from cl_core.config.text import Replay
from cl_core.ranks.passes import in_shares, is_divided
from cl_core.text.decoding.encoder_decoder import EncoderDecoder
from cl_core.text.decoding.static_decoding import StaticDecoding
from cl_core.text.language_model import LanguageModel
from cl_core.text.model.architectures import is_close

BATCH_SIZE = 64
LARGEST_GPU_BATCH = 512
GPU_CACHE_BYTES = 6e9


@dataclass(frozen=True)
class Continuation:
    text: str
    ended: bool
    """False if it hit the length limit before an end token."""
    tokens: tuple[int, ...] = field(default=(), compare=False)


@torch.no_grad()
def generate(
    lm: LanguageModel,
    prompts: Sequence[Sequence[int]],
    max_new_tokens: int,
    sampling: Replay | None = None,
    shift: Tensor | None = None,
    start: Tensor | None = None,
    batch_size: int | None = None,
) -> list[Continuation]:
    """Greedy unless `sampling` is given. `shift` and `start` have a row per prompt, as in `LanguageModel.states`."""
    if lm.decodes_with_cache is None:
        lm.decodes_with_cache = _cache_agrees(lm)
    results: dict[int, Continuation] = {}
    by_length = sorted(range(len(prompts)), key=lambda index: len(prompts[index]))
    choose = partial(sample_tokens, settings=sampling) if sampling else partial(torch.argmax, dim=1)
    size = batch_size or _batch_size(lm, max(map(len, prompts), default=0) + max_new_tokens)
    for first in range(0, len(prompts), size):
        chosen = by_length[first : first + size]
        rooms = [max(1, min(max_new_tokens, lm.template.max_tokens - len(prompts[index]))) for index in chosen]
        if isinstance(lm, EncoderDecoder):
            written = lm.decode([prompts[index] for index in chosen], max_new_tokens, choose)
        else:
            written = _decode(lm, prompts, chosen, rooms, choose, shift, start)
        for index, new in zip(chosen, written, strict=True):
            tokens = tuple(token for token in new if token != lm.template.end)
            results[index] = Continuation(lm.template.tokenizer.decode(tokens), new[-1] == lm.template.end, tokens)
    return [results[index] for index in range(len(prompts))]


def generate_examples(
    lm: LanguageModel,
    prompts: Sequence[Sequence[int]],
    max_new_tokens: int,
    sampling: Replay,
    shift: Tensor | None = None,
    start: Tensor | None = None,
) -> list[Continuation]:
    """Inputs with their answers. Where the end token closes the user's turn too, the answer is a second turn."""
    template, written = lm.template, generate(lm, prompts, max_new_tokens, sampling, shift, start)
    if template.end not in template.question:
        return written
    closing = template.question[template.question.index(template.end) :]
    asked = [
        [*prompt, *turn.tokens, *closing][: template.max_tokens - 1]
        for prompt, turn in zip(prompts, written, strict=True)
    ]
    answers = generate(lm, asked, max_new_tokens, sampling, shift, start)
    return [
        Continuation(turn.text + template.separator + answer.text, answer.ended) if turn.ended else turn
        for turn, answer in zip(written, answers, strict=True)
    ]


def decodes_statically(lm: LanguageModel) -> bool:
    return lm.device != "cpu" and lm.takes_masks


def _cache_agrees(lm: LanguageModel) -> bool:
    """Whether padded prompts, cached steps and a shrinking batch give the logits of whole passes over each sequence."""
    found: dict[bool, list[Tensor]] = {True: [], False: []}

    def choose(logits: Tensor) -> Tensor:
        found[bool(lm.decodes_with_cache)].append(logits)
        return logits.new_full((len(logits),), lm.template.end == 0, dtype=torch.long)

    was_training, prompts = lm.training, [list(range(3, 12)), [4, 5]]
    try:
        for lm.decodes_with_cache in found:
            _decode(lm.eval(), prompts, [0, 1], [2, 4], choose, None, None)
    except Exception:  # A cache that cannot be used in this way may raise anything.
        return False
    finally:
        lm.train(was_training)
    return all(map(is_close, *found.values()))


def _batch_size(lm: LanguageModel, tokens: int) -> int:
    """It follows from the model and not from the free memory, so that a seed always draws the same samples."""
    if lm.device == "cpu":
        return BATCH_SIZE
    cache_bytes = 2 * 4 * lm.model.config.get_text_config().num_hidden_layers * lm.width * tokens
    return max(8, min(LARGEST_GPU_BATCH, int(GPU_CACHE_BYTES / cache_bytes)))


def _decode(
    lm: LanguageModel,
    prompts: Sequence[Sequence[int]],
    chosen: list[int],
    rooms: list[int],
    choose: Callable[[Tensor], Tensor],
    shift: Tensor | None,
    start: Tensor | None,
) -> list[list[int]]:
    end, width = lm.template.end, max(len(prompts[index]) for index in chosen)
    tokens = torch.tensor([[end] * (width - len(prompts[i])) + list(prompts[i]) for i in chosen], device=lm.device)
    padding = torch.tensor([width - len(prompts[index]) for index in chosen], device=lm.device)
    positions = torch.arange(width, device=lm.device) - padding[:, None]
    rows = torch.tensor(chosen, device=lm.device)
    embedded = lm.embed(tokens)
    if start is not None:
        embedded = torch.where((positions == 0)[..., None], start[rows, None], embedded)
    lm.owners, shift = rows[:, None], None if shift is None else shift[rows]
    if decodes_statically(lm):
        return StaticDecoding(lm, embedded, positions, shift, rooms, choose).finish()
    return _decode_shrinking(lm, embedded, positions, shift, rooms, choose)


def _decode_shrinking(
    lm: LanguageModel,
    embedded: Tensor,
    positions: Tensor,
    shift: Tensor | None,
    rooms: Sequence[int],
    choose: Callable[[Tensor], Tensor],
) -> list[list[int]]:
    written: list[list[int]] = [[] for _ in rooms]
    # The rows of the batch, and the places among those of the unfinished ones.
    held, active = list(range(len(rooms))), list(range(len(rooms)))
    mask, cache, owners, so_far = positions >= 0, None, lm.owners, embedded[:, :0]
    # A rank's cache has its own rows, so a divided batch keeps them all.
    shrinks = not is_divided(lm.model, len(rooms))

    def last_states(inputs: Tensor, mask: Tensor, positions: Tensor, owners: Tensor) -> Tensor:
        nonlocal cache
        lm.owners = owners
        if not lm.decodes_with_cache:
            return _last_states(lm, inputs, mask)
        output = lm.model.base_model(
            inputs_embeds=inputs, attention_mask=mask, position_ids=positions.clamp(min=0), cache=cache, use_cache=True
        )
        cache = output.cache
        return output.last_hidden_state[:, -1]

    while True:
        inputs = embedded if shift is None else embedded + shift[:, None]
        if not lm.decodes_with_cache:
            inputs = so_far = torch.cat([so_far, inputs], dim=1)
        if shrinks:
            states = last_states(inputs, mask, positions, owners)
        else:
            states = in_shares(lm.model, last_states, inputs, mask, positions, owners)[active]
        for at, token in zip(active, choose(lm.logits(states)).tolist(), strict=True):
            written[held[at]].append(token)
        active = [at for at in active if (x := written[held[at]])[-1] != lm.template.end and len(x) < rooms[held[at]]]
        if not active:
            return written
        if shrinks and len(active) < len(held):
            keep = torch.tensor(active, device=lm.device)
            held, active = [held[at] for at in active], list(range(len(active)))
            if cache is not None:
                cache.reorder_cache(keep)
            so_far, owners, mask, positions = so_far[keep], owners[keep], mask[keep], positions[keep]
            shift = None if shift is None else shift[keep]
        embedded = lm.embed(torch.tensor([written[row][-1:] for row in held], device=lm.device))
        positions = (positions[:, -1:] + 1).clamp(max=lm.template.max_tokens - 1)
        mask = torch.cat([mask, mask.new_ones(len(mask), 1)], dim=1)


def _last_states(lm: LanguageModel, embedded: Tensor, mask: Tensor) -> Tensor:
    """By a whole pass. The padding moves to the right, where no causal model can notice it."""
    order = (~mask).int().argsort(dim=1, stable=True)
    states = lm.model.base_model(inputs_embeds=embedded.take_along_dim(order[..., None], dim=1), use_cache=False)
    return states.last_hidden_state[torch.arange(len(mask), device=mask.device), mask.sum(dim=1) - 1]


def sample_tokens(logits: Tensor, settings: Replay) -> Tensor:
    """Temperature, then top-k, then top-p."""
    best, tokens = (logits / settings.temperature).topk(min(settings.top_k, logits.shape[1]))
    chances = best.softmax(dim=1)
    chances = chances * (chances.cumsum(dim=1) - chances < settings.top_p)
    # This is torch.multinomial's own draw, without the checks that make the host wait.
    race = chances / torch.empty_like(chances).exponential_()
    return tokens.gather(1, race.argmax(dim=1, keepdim=True))[:, 0]
