"""How `pcgr_plus` gets more out of the same number of pseudo-samples: it chooses them, and varies their inputs."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cl_core.text.sequences import Encoded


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
