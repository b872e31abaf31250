"""What makes two examples the same, where scored data must be unseen."""

from collections.abc import Iterable
from dataclasses import replace

from cl_core.data.overlap import Item, Wording
from cl_core.text.data.examples import Example, normalised

ACROSS_FILES = Wording(
    copies="{scored} inputs are also {used} inputs{of}",
    copies_cure="Remove them from one of the files.",
    groups="{scored} examples share a group with {used} examples{of}",
    groups_cure="Give each group the same split in all files.",
)
_HOLD_OUT = "Remove them, or leave the {scored} file out, and a part of `train` is held out."
WITHIN_TASK = replace(ACROSS_FILES, copies_cure=_HOLD_OUT, groups_cure=_HOLD_OUT)


def items_of(examples: Iterable[Example]) -> list[Item]:
    return [Item(normalised(example.input), example.group) for example in examples]
