"""Shuffles, and holds missing splits out of the training data, by one rule for text and images."""

from collections.abc import Callable, Collection, Iterable, Sequence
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
    items: Sequence[T], splits: Sequence[Split], share: float, identity: Callable[[T], str]
) -> dict[Split, list[T]]:
    """Give each of `splits` its share of what is left, and `train` the rest. Like items stay together."""
    rest = fixed_shuffle({identity(item) for item in items}, "holdout")
    owner: dict[str, Split] = {}
    for split in splits:
        count = max(1, round(share * len(rest)))
        owner |= dict.fromkeys(rest[:count], split)
        rest = rest[count:]
    parts: dict[Split, list[T]] = {split: [] for split in splits}
    parts["train"] = []
    for item in items:
        parts[owner.get(identity(item), "train")].append(item)
    return parts
