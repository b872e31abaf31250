"""Compares a user's scored images with those that a run learns or picks by."""

from collections.abc import Collection, Mapping

from cl_core.config.schema import Split
from cl_core.data.findings import Findings
from cl_core.data.overlap import Item, Used, Wording
from cl_core.vision.data.scanning import Scan

NOT_COPIES = "If small differences matter here, add `allow: [near_copies]`."
WORDING = Wording(
    copies="{scored} are also {used} images, or near copies of them",
    copies_cure="One pair is {pair}. Remove them. " + NOT_COPIES,
    groups="{scored} share a group with {used} images",
    groups_cure="Give each group one split, or set `group: false`.",
)
Tasks = Collection[frozenset[str]]


class Overlap:
    """Of the splits that came with the set. One that cl-core draws keeps copies and groups together."""

    def __init__(self, scans: Mapping[Split, Scan], names: Mapping[str, str]) -> None:
        """`names` has, for each digest, the name that the image shares with its copies."""
        self._items: dict[Split, dict[str, list[Item]]] = {split: {} for split in scans}
        for split, found in scans.items():
            for x in found:
                self._items[split].setdefault(x.label, []).append(Item(names[x.digest], x.group, x.name))
        self._trained = Used("train", {"": self._of("train")}, WORDING)
        self._scored = [split for split in scans if split != "train"]

    def check_whole(self, findings: Findings) -> None:
        for split in self._scored:
            self._trained.check(self._of(split), f"{split} images", findings)

    def check_tasks(self, tasks: Tasks, findings: Findings) -> None:
        for split in self._scored:
            self._check_tasks(self._trained, split, tasks, findings)

    def check_validation(self, tasks: Tasks, findings: Findings) -> None:
        if {"validation", "test"} <= self._items.keys():
            picking = Used("validation", {"": self._of("validation")}, WORDING)
            picking.check(self._of("test"), "test images", findings)
            self._check_tasks(picking, "test", tasks, findings)

    def _check_tasks(self, used: Used, split: Split, tasks: Tasks, findings: Findings) -> None:
        """A task has a score of its own, which a small share of the whole set can decide."""
        for classes in () if used.has_most(self._of(split)) else tasks:
            if used.has_most(items := self._of(split, classes)):
                names = ", ".join(sorted(classes)[:5]) + ", ..." * (len(classes) > 5)
                used.check(items, f"{split} images of the task of {names}", findings)

    def _of(self, split: Split, classes: Collection[str] | None = None) -> list[Item]:
        return [x for name, own in self._items[split].items() if classes is None or name in classes for x in own]
