"""Sets two models' answers to the same labelled data side by side."""

import time
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from cl_core.config.schema import Dataset, Task
from cl_core.data.findings import Findings, Note
from cl_core.errors import UserError
from cl_core.text.data.user_tasks import read_file
from cl_core.use.predictor import Predictor
from cl_core.vision.data.layouts import user_sources


@dataclass(frozen=True)
class Item:
    name: str
    input: Any
    labels: Sequence[str]
    """Any of them is right, and the first is its class."""


@dataclass(frozen=True)
class ClassChange:
    label: str
    count: int
    old: float
    new: float
    is_old: bool


@dataclass(frozen=True)
class Comparison:
    items: list[Item]
    answers: tuple[list[str], list[str]]
    seconds_per_input: tuple[float, float]
    labels: tuple[Collection[str], Collection[str]]
    """Each pair has the old model's, and then the new one's."""

    @cached_property
    def are_right(self) -> list[tuple[bool, bool]]:
        return [(old in x.labels, new in x.labels) for x, old, new in zip(self.items, *self.answers, strict=True)]

    @cached_property
    def classes(self) -> list[ClassChange]:
        """The one that fell furthest comes first."""
        counts, old, new = Counter[str](), Counter[str](), Counter[str]()
        for item, (was_right, is_right) in zip(self.items, self.are_right, strict=True):
            for tally, counts_in in ((counts, True), (old, was_right), (new, is_right)):
                tally[item.labels[0]] += counts_in
        found = (ClassChange(x, n, 100 * old[x] / n, 100 * new[x] / n, x in self.labels[0]) for x, n in counts.items())
        return sorted(found, key=lambda x: (x.new - x.old, x.label))

    def flips(self) -> Iterator[dict[str, str]]:
        """The answers that broke come first, and those that were mended last."""
        rows = zip(self.items, *self.answers, self.are_right, strict=True)
        for item, old, new, (was_right, is_right) in sorted(rows, key=lambda x: x[3][1] - x[3][0]):
            if old != new:
                change = ("broken", "changed", "mended")[1 + is_right - was_right]
                yield {"change": change, "input": item.name, "label": item.labels[0], "old": old, "new": new}

    def fallen(self, max_drop: float) -> list[ClassChange]:
        if not (old := [x for x in self.classes if x.is_old]):
            raise UserError("the data has no class that the old model knows, so nothing can fall. Check --data.")
        return [x for x in old if round(x.old - x.new, 9) > max_drop]

    def doubts(self) -> Iterator[str]:
        present, (old, new) = {x.label for x in self.classes}, map(set, self.labels)
        for names, finding in (
            (old - present, "old classes are not in the data"),
            (present - old - new, "labels of the data are new to both models"),
        ):
            if names:
                yield f"{len(names)} {finding}: {', '.join(sorted(names)[:10])}{', ...' * (len(names) > 10)}"


def compare(old: Predictor, new: Predictor, items: list[Item], task: str | None) -> Comparison:
    if not (old.labels and new.labels):
        raise UserError(
            "this compares classes, and one of the runs knows no labels. If its answers are labels, give them the "
            "metric exact_match and run its study again, which trains nothing."
        )
    # As the metrics do, and as `underscores: spaces` did to the answers that were learned.
    known = {*old.labels, *new.labels}
    alike = Counter(map(_plain, known))
    spelling = {_plain(x): x for x in known if alike[_plain(x)] == 1}
    items = [Item(x.name, x.input, [y if y in known else spelling.get(_plain(y), y) for y in x.labels]) for x in items]
    (before, then), (after, now) = (_timed(x, [item.input for item in items], task) for x in (old, new))
    return Comparison(items, (before, after), (then, now), (old.labels, new.labels))


def _plain(label: str) -> str:
    return label.lower().replace("_", " ")


def _timed(predictor: Predictor, inputs: list[Any], task: str | None) -> tuple[list[str], float]:
    # The first call also pays for what is set up once.
    predictor.predict(inputs[:1], task)
    started = time.perf_counter()
    return predictor.predict(inputs, task), (time.perf_counter() - started) / len(inputs)


def text_items(file: Path, inputs: list[str], targets: list[str], note: Note) -> list[Item]:
    """Of a table that marks splits, only the test rows."""
    examples, marks = read_file(file, Task(test=file, input=inputs, target=targets), note)
    if "test" in marks:
        examples = [x for x, mark in zip(examples, marks, strict=True) if mark == "test"]
    return [Item(x.input, x.input, x.targets) for x in examples]


def image_items(path: Path, image: str | None, label: str | None, note: Note) -> list[Item]:
    """Of a set that has a test split, only that."""
    findings = Findings(allowed=())
    sources = user_sources(Dataset(path=path, image=image, label=label), Path(), findings)
    items = [Item(x.name, x, [x.label]) for x in sources.get("test", sources["train"]).pictures(findings)]
    for warning in findings.warnings:
        note(warning)
    return items
