"""Tells a set of labels from free answers."""

from collections import Counter
from collections.abc import Sequence

from cl_core.text.data.examples import Example

LABEL_METRICS = ("exact_match", "cased_match", "label_match")
REPEATED_SHARE = 0.9


def labels_of(train: Sequence[Example], rare: int = 0) -> list[str]:
    """The answers, if nearly all examples share theirs with another. A further `rare` examples need not."""
    counts = Counter(example.targets[0].lower() for example in train)
    repeated = sum(count for count in counts.values() if count > 1)
    return sorted({x for example in train for x in example.targets}) * (repeated + rare >= REPEATED_SHARE * len(train))
