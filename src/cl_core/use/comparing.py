"""Sets two models' answers to the same labelled data side by side."""

import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from cl_core.errors import UserError
from cl_core.metrics.labels import CASED, READINGS, Naming, loosely, with_later
from cl_core.use.predictor import Predictor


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
            raise UserError(
                "the data has no class that the old model knows, so no old class can be compared. Check --data."
            )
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
            "this command compares classes, and one of the runs knows no labels. If its answers are labels, give its "
            "tasks `answers: labels` and run its study again, which trains nothing."
        )
    name_of = _common_names(old, new, [label for item in items for label in item.labels])
    items = [Item(x.name, x.input, list(map(name_of, x.labels))) for x in items]
    (before, then), (after, now) = (_timed(x, [item.input for item in items], task) for x in (old, new))
    answers = list(map(name_of, before)), list(map(name_of, after))
    return Comparison(items, answers, (then, now), (set(map(name_of, old.labels)), set(map(name_of, new.labels))))


def _common_names(old: Predictor, new: Predictor, given: list[str]) -> Callable[[str], str]:
    """One name for each label, however the models and the data spell it. The new model's spelling comes first.

    Spellings that look alike are one label, as under `underscores: spaces`, unless a model has learned them as two.
    """
    rename = with_later(old.naming.rename, new.naming.rename)
    readings = sorted((old.naming.strictest, new.naming.strictest), key=list(READINGS).index)
    strict, lenient = (Naming(rename=rename, readings={"": x}) for x in readings)

    def look_of(label: str) -> str:
        return loosely(lenient.identity(label))

    apart: set[str] = set()
    for labels in (old.labels, new.labels, given if readings[0] == CASED else ()):
        counts = Counter(look for look, _ in {(look_of(x), strict.identity(x)) for x in labels})
        apart |= {look for look, count in counts.items() if count > 1}

    def identity(label: str) -> tuple[str, str]:
        return (look := look_of(label)), strict.identity(label) * (look in apart)

    names = {identity(x): strict.renamed(x) for x in reversed([*new.labels, *old.labels, *given])}
    return lambda label: names.get(identity(label), label)


def _timed(predictor: Predictor, inputs: list[Any], task: str | None) -> tuple[list[str], float]:
    # The first call also pays for what is set up once.
    predictor.predict(inputs[:1], task)
    started = time.perf_counter()
    return predictor.predict(inputs, task), (time.perf_counter() - started) / len(inputs)
