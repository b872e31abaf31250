"""Perplexity, and the choice among options by their likelihood."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from cl_core.text.batch import Batch
from cl_core.text.data.examples import Example
from cl_core.text.method import TextMethod
from cl_core.text.model.sequences import Encoded

LONGEST_WINDOW = 2048
TOKENS_PER_BATCH = 1024


def perplexity(method: TextMethod, texts: Sequence[str]) -> float:
    """Over all tokens. A text that outgrows the model's window is scored in pieces, each after the start token."""
    tokenizer, config = method.lm.template.tokenizer, method.lm.model.config.get_text_config()
    size = min(getattr(config, "max_position_embeddings", None) or LONGEST_WINDOW, LONGEST_WINDOW) - 1
    pieces = [own[first : first + size] for own in tokenizer.encode(texts) for first in range(0, len(own), size)]
    items = [Encoded("", [tokenizer.start, *piece], 1, 1 + len(piece), 1) for piece in pieces]
    return math.exp(sum(_answer_losses(method, items, items)) / sum(map(len, pieces)))


def choice_accuracy(method: TextMethod, questions: Sequence[Encoded], examples: Sequence[Example]) -> float:
    """An option's likelihood is that of its tokens, without the end token. A tie counts as wrong."""
    template, asked, items = method.lm.template, [], []
    for question, example in zip(questions, examples, strict=True):
        for tokens in template.answer_tokens(example.targets):
            asked.append(question)
            items.append(replace(question, tokens=[*question.tokens, *tokens[:-1]][: template.max_tokens]))
    losses = iter(_answer_losses(method, asked, items))
    by_example = (list(islice(losses, len(example.targets))) for example in examples)
    return 100 * sum(right < min(wrong) for right, *wrong in by_example) / len(examples)


def _answer_losses(method: TextMethod, questions: Sequence[Encoded], items: Sequence[Encoded]) -> list[float]:
    """A method that chooses modules for each input does that by the item's question."""
    lm, losses = method.lm, dict[int, float]()
    for places in _batches(items):
        for chosen in method.readied_for_any([questions[at] for at in places]):
            batch = Batch([items[places[at]] for at in chosen], lm.device)
            sums = batch.sums(lm.cross_entropy(lm.states(batch), batch, "answer"), "answer")
            losses |= zip((places[at] for at in chosen), sums.tolist(), strict=True)
    return [losses[at] for at in range(len(items))]


def _batches(items: Sequence[Encoded]) -> Iterator[list[int]]:
    left = sorted(range(len(items)), key=lambda at: -len(items[at].tokens))
    while left:
        count = max(1, TOKENS_PER_BATCH // len(items[left[0]].tokens))
        yield left[:count]
        left = left[count:]
