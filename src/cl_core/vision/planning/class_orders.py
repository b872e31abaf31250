"""Turns a vision order into lists of classes."""

import re
from collections.abc import Collection
from itertools import accumulate, pairwise
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from cl_core.config.base import Distinct, validate
from cl_core.config.schema import ClassSplit, Distortions
from cl_core.errors import ConfigError, KeyPath, unknown
from cl_core.metrics.labels import composed

Listed = Annotated[list[Annotated[list[str], Field(min_length=1)]], Field(min_length=1)]


def read_order(order: Any, path: KeyPath) -> ClassSplit | Distortions | list[list[str]]:
    if isinstance(order, dict) and order.keys() & {"permutations", "rotations"}:
        return validate(Distortions, order, path)
    return validate(ClassSplit if isinstance(order, dict) else Listed, order, path)


def domain_order(order: Any, domains: dict[str, list[str]], path: KeyPath) -> list[list[str]]:
    if not isinstance(order, list) or any(isinstance(x, list) for x in order):
        raise ConfigError(path, f"this data set has domains, so an order lists those, as in [{', '.join(domains)}].")
    names = as_spelt_in(domains, validate(Annotated[Distinct[str], Field(min_length=1)], order, path))
    for at, name in enumerate(names):
        if name not in domains:
            raise ConfigError((*path, at), unknown("domain", name, domains))
    return [domains[name] for name in names]


def sorted_classes(names: set[str]) -> list[str]:
    """Numbers sort as numbers, so that labels 0 to 99 shuffle as they do in the field's code."""
    numeric = all(re.fullmatch(r"-?\d+(\.0+)?", name) for name in names)
    return sorted(names, key=lambda name: (int(name.partition(".")[0]) if numeric else 0, name))


def as_spelt_in(classes: Collection[str], names: list[str]) -> list[str]:
    """An accent may be stored composed or decomposed, and looks the same."""
    spellings = {composed(name): name for name in classes}
    return [name if name in classes else spellings.get(composed(name), name) for name in names]


def class_order(order: ClassSplit | list[list[str]], classes: list[str], seed: int, path: KeyPath) -> list[list[str]]:
    if isinstance(order, list):
        order = [as_spelt_in(classes, task) for task in order]
        _check_listed(order, classes, path)
        return order
    if order.shuffle != "false":
        stream = np.random.RandomState(seed if order.shuffle == "seed" else order.shuffle)
        classes = [classes[index] for index in stream.permutation(len(classes))]
    ends = accumulate(_task_sizes(order, len(classes), path), initial=0)
    return [classes[start:end] for start, end in pairwise(ends)]


def _task_sizes(rule: ClassSplit, total: int, path: KeyPath) -> list[int]:
    first, parts = rule.first or 0, rule.tasks or rule.then or 1
    rest = total - first
    if rest < parts:
        raise ConfigError(path, f"the data set has {total} classes, too few for this order. Ask for fewer.")
    if rest % parts:
        later = parts if first else parts - 1
        fix = f"{{first: {total - later * (rest // parts)}, then: {later}}}"
        raise ConfigError(path, f"{rest} classes do not make {parts} equal tasks. Write {fix}, or list the classes.")
    return [first] * bool(first) + [rest // parts] * parts


def _check_listed(order: list[list[str]], classes: list[str], path: KeyPath) -> None:
    left = set(classes)
    for task, names in enumerate(order):
        for position, name in enumerate(names):
            if name not in left:
                repeated = (
                    f"the class {name!r} appears twice in this order. Remove one. To learn more images of it later, "
                    "see `domains` and `continue_from` in docs/how-to/continue.md."
                )
                raise ConfigError(
                    (*path, task, position), repeated if name in classes else unknown("class", name, classes)
                )
            left.remove(name)
