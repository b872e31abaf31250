"""Tells a set of labels from free answers."""

from collections import Counter
from collections.abc import Sequence

from cl_core.text.data.examples import Example, normalised

LABEL_METRICS = ("exact_match", "cased_match", "label_match")
REPEATED_SHARE = 0.9
RARE_LABELS = 20
"""A task may bring so many labels with one example each, whatever its scored answers are."""


def labels_of(train: Sequence[Example], rare: int = 0, declared: str | None = None) -> list[str]:
    """The answers, if nearly all examples share theirs with another. A further `rare` examples need not.

    What the task has `declared` under `answers` decides by itself.
    """
    counts = Counter(example.targets[0].lower() for example in train)
    repeated = sum(count for count in counts.values() if count > 1)
    are_labels = declared == "labels" if declared else repeated + rare >= REPEATED_SHARE * len(train)
    return sorted({x for example in train for x in example.targets}) * are_labels


def can_be_chosen(train: Sequence[Example], scored: Sequence[Example]) -> bool:
    """Whether choosing among the training answers could score well. New inputs seldom repeat a free answer."""
    known, inputs = {x.lower() for example in train for x in example.targets}, {normalised(x.input) for x in train}
    found = [not known.isdisjoint(map(str.lower, x.targets)) for x in scored if normalised(x.input) not in inputs]
    return bool(labels_of(train, RARE_LABELS)) or (bool(found) and sum(found) >= REPEATED_SHARE * len(found))
