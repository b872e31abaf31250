"""How `pcgr_plus` gets more out of the same number of pseudo-samples: it chooses them, and varies their inputs."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from torch import Tensor

from cl_core.text.model.sequences import Encoded

ALTERNATIVES = 100


def spread_over_answers(answers: Sequence[str], count: int) -> list[int]:
    """Choose `count` candidates, in proportion to the root of each answer's frequency (Sainte-Lague's rule).

    The root lifts labels that the generator has begun to neglect, and still leaves out one-off misspellings.
    """
    frequency, taken = Counter(answers), Counter[str]()
    if len(frequency) > len(answers) / 2:
        # These are sentences, not labels. The ones that repeat are the shortest, and must not be favoured.
        return list(range(min(count, len(answers))))
    claims = []
    for answer in answers:
        claims.append(frequency[answer] ** 0.5 / (2 * taken[answer] + 1))
        taken[answer] += 1
    return sorted(sorted(range(len(answers)), key=lambda index: -claims[index])[:count])


class TokenSwaps:
    """Replaces input tokens of a replayed example by tokens from the replayed inputs of its task."""

    def __init__(self, replayed: Sequence[Encoded], share: float) -> None:
        self.share = share
        self.pools: dict[str, list[int]] = defaultdict(list)
        for item in replayed:
            self.pools[item.task] += item.tokens[item.prompt_end : item.input_end]

    def __call__(self, item: Encoded, stream: np.random.RandomState) -> Encoded:
        if not item.replayed:
            return item
        tokens, pool = list(item.tokens), self.pools[item.task]
        for position in np.flatnonzero(stream.rand(item.input_end - item.prompt_end) < self.share):
            tokens[item.prompt_end + position] = pool[stream.randint(len(pool))]
        return replace(item, tokens=tokens)


class TokenRedraws:
    """Replaces input tokens of a replayed example by draws from a model, given the unchanged tokens before each.

    Swaps only mix the words that a few samples happen to hold. The model knows all that its task had.
    """

    def __init__(self, replayed: Sequence[Encoded], share: float, input_logits: Callable[[Encoded], Tensor]) -> None:
        self.share = share
        self.choices: dict[tuple[int, ...], tuple[np.ndarray, np.ndarray]] = {}
        for item in replayed:
            logits, tokens = input_logits(item).topk(ALTERNATIVES)
            bounds = logits.softmax(dim=1).cumsum(dim=1)[:, :-1]
            self.choices[tuple(item.tokens)] = bounds.cpu().numpy(), tokens.int().cpu().numpy()

    def __call__(self, item: Encoded, stream: np.random.RandomState) -> Encoded:
        if not item.replayed:
            return item
        bounds, choices = self.choices[tuple(item.tokens)]
        count, tokens = len(choices), list(item.tokens)
        drawn = choices[np.arange(count), (bounds < stream.rand(count, 1)).sum(axis=1)]
        for position in np.flatnonzero(stream.rand(count) < self.share):
            tokens[item.prompt_end + position] = int(drawn[position])
        return replace(item, tokens=tokens)
