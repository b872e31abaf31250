"""Draws the splits of a text task."""

from collections.abc import Sequence

from cl_core.config.schema import Split, Task
from cl_core.files import digest
from cl_core.text.data.examples import Example
from cl_core.text.data.selection import Pools, Selection, shuffled

PAPER_SIZES: dict[Split, int] = {"train": 3000, "validation": 256, "test": 256}


def user_split(task: Task, pools: Pools, split: Split, limit: int | None) -> list[Example]:
    return Selection.of(task).finished(shuffled(pools[split]), split, limit)


def content_digest(examples: Sequence[Example]) -> str:
    return digest([example.as_json() for example in examples])


def as_upstream(pools: Pools, scored: Split) -> Pools:
    """Upstream's dev files equal its test files, so a study that reads validation data takes it out of training."""
    train = shuffled(pools["train"])
    held = train[: min(PAPER_SIZES["validation"], len(train) // 5)] if scored == "validation" else []
    return {"train": _without(train, set(held)), "validation": held, "test": shuffled(pools["test"])}


def draw(pools: Pools) -> Pools:
    """Shuffle upstream's splits, and drop what two of them share. The paper's sizes are the first so many of each."""
    train, test = shuffled(pools["train"]), shuffled(pools["test"])
    if "validation" in pools:
        validation = shuffled(pools["validation"])
    else:
        candidates = _without(list(dict.fromkeys(train)), set(test))
        validation = candidates[: min(PAPER_SIZES["validation"], len(train) // 5)]
        train = _without(train, set(validation))
    # Some tasks have few training examples to spare, so up to the paper's size, training wins a tie.
    first, rest = train[: PAPER_SIZES["train"]], train[PAPER_SIZES["train"] :]
    test = _without(test, set(first))
    validation = _without(validation, {*first, *test})
    return {"train": first + _without(rest, {*test, *validation}), "validation": validation, "test": test}


def _without(examples: list[Example], taken: set[Example]) -> list[Example]:
    return [example for example in examples if example not in taken]
