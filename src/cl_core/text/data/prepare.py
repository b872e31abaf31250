"""The examples of one split of a text task."""

from collections.abc import Sequence
from pathlib import Path

from cl_core.config.schema import Split, Task
from cl_core.data.findings import Findings
from cl_core.errors import UserError
from cl_core.files import digest
from cl_core.text.data.examples import Example
from cl_core.text.data.selection import Pools, Selection, shuffled
from cl_core.text.data.user_tasks import user_pools
from cl_core.text.steps.kinds import PrepareText, UserFiles

PAPER_SIZES: dict[Split, int] = {"train": 3000, "validation": 256, "test": 256}


def read_split(step: PrepareText) -> tuple[list[Example], str | None]:
    """Its examples, and the instruction that a benchmark's files give."""
    if step.content and not step.context.user:
        raise UserError(f"the examples of {step.task} are needed again, and their file is gone. Put it back.")
    return (_user_split(step, step.context.user), None) if step.context.user else _shipped_split(step)


def user_split(task: Task, pools: Pools, split: Split, limit: int | None) -> list[Example]:
    return Selection.of(task).finished(shuffled(pools[split]), split, limit)


def content_digest(examples: Sequence[Example]) -> str:
    return digest([example.as_json() for example in examples])


def _user_split(step: PrepareText, user: UserFiles) -> list[Example]:
    task = Task(**user.task)
    pools = user_pools(task, user.scored, Path(step.context.data), Findings(), partly=True)
    examples = user_split(task, pools, user.split, user.limit) if user.split in pools else []
    if content_digest(examples) != step.content:
        raise UserError(f"the files of {step.task} have changed since this run was planned. Run the command again.")
    return examples


def _shipped_split(step: PrepareText) -> tuple[list[Example], str | None]:
    assert step.converter and step.files is not None and step.selection and step.split
    files = {part: [Path(step.context.data, path) for path in paths] for part, paths in step.files.items()}
    converted = step.converter.build(files)
    pools = step.selection.filtered(converted)
    pools = _whole(pools, step.benchmark) if step.benchmark else draw(pools)
    examples = step.selection.finished(pools[step.split], step.split, step.limit)
    if not examples:
        raise UserError(f"{step.task} has no {step.split} examples left. Choose more `labels`.")
    return examples, converted.instruction if step.benchmark else None


def _whole(pools: Pools, scored: Split) -> Pools:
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
