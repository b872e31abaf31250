"""Scored data is unseen data: no task has trained on it, and no setting was picked on it. For text and images."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from cl_core.data.findings import Findings

ROLES = {"train": "training", "validation": "validation"}


class Item(NamedTuple):
    key: str
    """It shares this with its copies."""
    group: str | None
    name: str = ""
    """Where the user finds it."""


@dataclass(frozen=True)
class Wording:
    """A family's findings and cures. They may hold {scored}, {used} and {of}, and a cure also {pair}."""

    copies: str
    copies_cure: str
    groups: str
    groups_cure: str


class Used:
    """The items of one split that a run learns or picks by, under the name of each task that has some."""

    def __init__(self, split: str, items: Mapping[str, Iterable[Item]], wording: Wording) -> None:
        self._role, self._wording = ROLES[split], wording
        self._keys: dict[str, dict[str, Item]] = {}
        self._groups: dict[str | None, dict[str, Item]] = {}
        for holder, own in items.items():
            for item in own:
                self._keys.setdefault(item.key, {}).setdefault(holder, item)
                if item.group is not None:
                    self._groups.setdefault(item.group, {}).setdefault(holder, item)

    def holders(self, items: Iterable[Item]) -> list[str]:
        return sorted({x for item in items for x in (*self._keys.get(item.key, ()), *self._groups.get(item.group, ()))})

    def has_most(self, items: Sequence[Item]) -> bool:
        copies, relatives = sum(x.key in self._keys for x in items), sum(x.group in self._groups for x in items)
        return max(copies, relatives) > len(items) / 2

    def check(self, items: Sequence[Item], scored: str, findings: Findings) -> None:
        """`scored` names the items, as in "test"."""
        words = self._wording
        for finding, cure, matches in (
            (words.copies, words.copies_cure, [(x, self._keys[x.key]) for x in items if x.key in self._keys]),
            (words.groups, words.groups_cure, [(x, self._groups[x.group]) for x in items if x.group in self._groups]),
        ):
            if matches:
                holders = ", ".join(sorted({holder for _, own in matches for holder in own} - {""}))
                pair = f"{matches[0][0].name} and {next(iter(matches[0][1].values())).name}"
                parts = {"scored": scored, "used": self._role, "of": f" of {holders}" * bool(holders), "pair": pair}
                findings.count("overlap", len(matches), len(items), finding.format(**parts), cure.format(**parts))
