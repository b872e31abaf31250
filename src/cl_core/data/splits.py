"""Shuffles, and holds missing splits out of the training data, by one rule for text and images."""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from typing import TypeVar

from cl_core.config.schema import Split
from cl_core.files import digest

T = TypeVar("T")


def fixed_shuffle(items: Iterable[T], purpose: str, identity: Callable[[T], object] = lambda item: item) -> list[T]:
    """Shuffle by hash, so that the result depends on neither the items' order nor any library's generator."""
    return sorted(items, key=lambda item: digest([purpose, identity(item)]))


def missing_splits(given: Collection[str], scored: Split) -> list[Split]:
    """Test data is always set aside, so that tuning never sees it. Validation data is, only where it is scored."""
    wanted: list[Split] = ["test", "validation"] if scored == "validation" else ["test"]
    return [split for split in wanted if split not in given]


def hold_out(
    items: Sequence[T],
    splits: Sequence[Split],
    share: float,
    identity: Callable[[T], str],
    owners: dict[str, Split] | None = None,
) -> dict[Split, list[T]]:
    """Give each of `splits` its share of what is left, and `train` the rest. Like items stay together.

    `owners` has the splits that earlier draws gave, and gains this one's.
    """
    owners, identities = {} if owners is None else owners, {identity(item) for item in items}
    rest, left = fixed_shuffle(identities - owners.keys(), "holdout"), len(identities)
    for split in splits:
        count = max(1, round(share * left))
        more = max(0, count - sum(owners.get(x) == split for x in identities))
        owners |= dict.fromkeys(rest[:more], split)
        rest, left = rest[more:], left - count
    owners |= dict.fromkeys(rest, "train")
    parts: dict[Split, list[T]] = {split: [] for split in splits}
    parts["train"] = []
    for item in items:
        parts[owners[identity(item)]].append(item)
    return parts


def equal_pairs(keys: Iterable[Hashable | None]) -> Iterator[tuple[int, int]]:
    """Enough pairs of positions to link all equal keys. None equals nothing."""
    first: dict[Hashable, int] = {}
    for at, key in enumerate(keys):
        if key is not None and first.setdefault(key, at) != at:
            yield first[key], at


def families(names: Sequence[str], links: Iterable[tuple[int, int]]) -> list[str]:
    """For each item, the least name among all that are linked to it, however indirectly."""
    heads = list(range(len(names)))

    def head(at: int) -> int:
        while heads[at] != at:
            heads[at] = heads[heads[at]]
            at = heads[at]
        return at

    for pair in links:
        least, other = sorted(map(head, pair), key=names.__getitem__)
        heads[other] = least
    return [names[head(at)] for at in range(len(names))]
