"""Which images are the same picture, or belong together. The time that this takes is linear in their number."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Literal

import numpy as np

from cl_core.data.splits import equal_pairs, families
from cl_core.vision.data.scanning import Seen
from cl_core.vision.data.traits import Traits

MOST_BITS_APART, MOST_LEVELS_APART = 15, 2
"""Of the sketches, and of the mean colour and contrast. 16 words of 32 bits then leave one word equal."""
NEIGHBOURS = 8
Likeness = Literal["pixels", "near"]


def copies(images: Sequence[Seen], likeness: Likeness, with_groups: bool = False) -> list[str]:
    """For each image, a name that it shares with its copies. One without any is named by its own digest."""
    links = [equal_pairs(x.traits.pixels for x in images)]
    links += [_near_pairs([x.traits for x in images])] * (likeness == "near")
    links += [equal_pairs(x.group for x in images)] * with_groups
    return families([x.digest for x in images], chain(*links))


def _near_pairs(images: Sequence[Traits]) -> Iterator[tuple[int, int]]:
    distinct = {x.pixels: at for at, x in enumerate(images) if x.sketch}
    if not distinct:
        return
    places = np.array([distinct[pixels] for pixels in sorted(distinct)])
    words = np.frombuffer(bytes.fromhex("".join(images[at].sketch for at in places)), "<u4").reshape(len(places), -1)
    colours = np.array([images[at].colour for at in places])
    for word in words.T:
        order = np.lexsort((colours.sum(axis=1), word))
        for gap in range(1, NEIGHBOURS + 1):
            pairs = np.stack([order[:-gap], order[gap:]])
            first, second = pairs = pairs[:, word[pairs[0]] == word[pairs[1]]]
            is_near = np.bitwise_count(words[first] ^ words[second]).sum(axis=1) <= MOST_BITS_APART
            is_near &= (np.abs(colours[first] - colours[second]) <= MOST_LEVELS_APART).all(axis=1)
            yield from zip(*places[pairs[:, is_near]].tolist(), strict=True)
