"""Turns a user's files into the splits of a task."""

import re
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from cl_core.config.schema import Split, Task
from cl_core.data.findings import Findings, Note, drawn_split, own_split
from cl_core.data.hub import hub_files
from cl_core.data.own_splits import SplitColumn, shares_of, split_of
from cl_core.data.splits import equal_pairs, families, hold_out, missing_splits
from cl_core.data.tables.delimited import read_text
from cl_core.data.tables.records import Layout, cell_text, read_records
from cl_core.data.task_files import files_of
from cl_core.errors import UserError
from cl_core.metrics.labels import READINGS, reading_of
from cl_core.metrics.text import NO_SLOTS, NO_TAGS, SET_METRICS, TAG_SEPARATORS, parse_slots
from cl_core.text.data.examples import Example, normalised, slot_text
from cl_core.text.data.probe_files import read_probe_file
from cl_core.text.data.selection import Pools, Selection


def user_pools(task: Task, scored: Split, data_folder: Path, findings: Findings, partly: bool = False) -> Pools:
    """With `partly`, a file may be gone, and the splits that depend on it are then left out."""
    files = hub_files(task.hub, data_folder) if task.hub else files_of(task)
    pools: Pools = {}
    for role, path in (item for item in files.items() if item[1].exists() or not partly):
        examples, marks = (read_probe_file if task.is_only_a_probe else read_file)(path, task, findings.warn)
        for split, mark in shares_of(set(marks), role, files, path).items():
            pools[split] = [x for x, own in zip(examples, marks, strict=True) if own == mark] if mark else examples
            findings.origins[split] = own_split(mark or (task.hub and split_of(path.stem)) or split)
    # Which labels a number keeps follows from the training file.
    if "train" not in pools and isinstance(task.labels, int):
        return {}
    pools = Selection.of(task).filtered(pools, READINGS[reading_of(task.metric)])
    if prefix := task.label_prefix:
        pools = {split: [_prefixed(example, prefix) for example in pool] for split, pool in pools.items()}
    missing = missing_splits({*pools, *(x for x in files if not files[x].exists())}, scored)
    if missing and "train" in pools:
        pools |= _held_out(pools["train"], missing, task.holdout)
        findings.origins |= dict.fromkeys(missing, drawn_split(task.holdout))
    for split, examples in pools.items():
        if not examples:
            raise UserError(f"no {split} examples are left. Add examples, or change `labels` or `holdout`.")
    return pools


def _prefixed(example: Example, prefix: str) -> Example:
    return replace(example, targets=tuple(prefix + target for target in example.targets))


def _held_out(examples: list[Example], splits: list[Split], share: float) -> Pools:
    links = chain(equal_pairs(normalised(x.input) for x in examples), equal_pairs(x.group for x in examples))
    family = families([x.input for x in examples], links)
    parts = hold_out(range(len(examples)), splits, share, family.__getitem__)
    return {split: [examples[at] for at in part] for split, part in parts.items()}


def read_file(path: Path, task: Task, note: Note) -> tuple[list[Example], list[Split]]:
    """Its examples and, if a column says that, the split of each."""
    columns = [*task.input, *task.target, *filter(None, [task.group])]
    layout = Layout(task.encoding, task.delimiter, task.sheet)
    # In a table of texts, that column more likely judges the row.
    examples, column = [], SplitColumn(task.split, [*columns, "is_valid"])
    for place, values, row in read_records(path, columns, layout, note):
        parts = {name: part for name, x in zip(task.input, values, strict=False) if (part := cell_text(x, place))}
        targets = _targets(values[len(task.input) :][: len(task.target)], task.metric, place)
        if not parts and not targets:
            continue
        empty = NO_SLOTS if task.metric == "joint_goal_accuracy" else NO_TAGS * (task.metric in SET_METRICS)
        if not parts or not (targets or empty):
            name = task.target[0] if parts else task.input[0]
            raise UserError(f"{place}: the column {name!r} is empty. Fill it in, or remove the row.")
        sizes = [(name, len(part)) for name, part in parts.items()]
        edges, group = (sizes[0], sizes[-1]) if len(sizes) > 1 else (), task.group and cell_text(values[-1], place)
        examples.append(Example(" ".join(parts.values()), targets or (empty,), edges, group or None))
        column.see(place, row)
    if not examples:
        raise UserError(f"{path} holds no examples. Add rows below the header.")
    return examples, column.marks(path)


def _targets(values: list[Any], metric: str, place: str) -> tuple[str, ...]:
    is_slots = metric == "joint_goal_accuracy"
    values = [_slot_list(value, place) if is_slots else value for value in values]
    listed = [item for value in values for item in (value if isinstance(value, list) else [value])]
    texts = [_slot_mapping(x, place) if is_slots and isinstance(x, dict) else cell_text(x, place) for x in listed]
    if metric in SET_METRICS:
        # A spreadsheet holds a list as the text ['a', 'b'].
        tags = {tag.strip(" []'\"") for text in texts for tag in re.split(TAG_SEPARATORS, text)}
        texts = [", ".join(sorted(tags - {""}))]
    return tuple(filter(None, texts))


def _slot_mapping(slots: dict[str, Any], place: str) -> str:
    return slot_text({slot: text for slot, item in slots.items() if (text := cell_text(item, place))})


def _slot_list(value: Any, place: str) -> Any:
    """A list of different slots is one answer. A list of values of one slot is several."""
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        return value
    slots = [parse_slots(item) or () for item in value]
    names = {name for own in slots for name, _ in own}
    if len(names) < 2 or any(len(own) != 1 for own in slots):
        return value
    if len(names) < len(value):
        raise UserError(
            f"{place}: {value!r:.80} may be one answer or several. Write each as `slot: value; slot: value`."
        )
    return "; ".join(item.strip().removesuffix(";") for item in value)


def read_inputs(path: Path, columns: list[str] | None, note: Note) -> list[str]:
    """Inputs without answers: the lines of a .txt file, or the `columns` of a table."""
    if path.suffix.lower() == ".txt" and not columns and path.is_file():
        return list(filter(None, map(str.strip, read_text(path, None, note).split("\n"))))
    texts, columns = [], columns or ["input"]
    for place, values, _ in read_records(path, columns, Layout(), note):
        texts.append(" ".join(filter(None, (cell_text(value, place) for value in values))))
        if not texts[-1]:
            raise UserError(f"{place}: the column {columns[0]!r} is empty. Fill it in, or remove the row.")
    return texts
