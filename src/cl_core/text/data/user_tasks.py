"""Turns a user's files into the splits of a task."""

import unicodedata
from pathlib import Path
from typing import Any

from cl_core.config.schema import Split, Task
from cl_core.data.hub import hub_files
from cl_core.data.parquet import Unreadable
from cl_core.data.splits import hold_out, missing_splits
from cl_core.errors import UserError
from cl_core.metrics.text import parse_slots
from cl_core.text.data.delimited import MAX_LINE_CHARACTERS, read_text
from cl_core.text.data.examples import NO_SLOTS, Example, slot_text
from cl_core.text.data.selection import Pools, Selection
from cl_core.text.data.shapes import Note
from cl_core.text.data.tables import read_records


def files_of(task: Task) -> dict[Split, Path]:
    files: dict[Split, Path | None] = {"train": task.train, "validation": task.valid, "test": task.test}
    return {split: path for split, path in files.items() if path}


def user_pools(task: Task, scored: Split, data_folder: Path, note: Note, partly: bool = False) -> Pools:
    """With `partly`, a file may be gone, and the splits that depend on it are then left out."""
    files = hub_files(task.hub, data_folder) if task.hub else files_of(task)
    pools = {split: read_file(path, task, note) for split, path in files.items() if path.exists() or not partly}
    if "train" not in pools:
        # Which labels a number keeps follows from the training file.
        pools = {} if isinstance(task.labels, int) else pools
        kept = task.labels if isinstance(task.labels, list) else None
        pools = {split: [x for x in pool if kept is None or x.targets[0] in kept] for split, pool in pools.items()}
    else:
        pools = Selection.of(task).filtered(pools)
        if missing := missing_splits(files, scored):
            pools |= hold_out(pools["train"], missing, task.holdout, lambda example: example.input)
    for split, examples in pools.items():
        if not examples:
            raise UserError(f"no {split} examples are left. Add examples, or change `labels` or `holdout`.")
    return pools


def read_file(path: Path, task: Task, note: Note) -> list[Example]:
    examples = []
    for place, values in read_records(path, [*task.input, *task.target], task, note):
        inputs, answers = values[: len(task.input)], values[len(task.input) :]
        parts = {
            name: part for name, value in zip(task.input, inputs, strict=True) if (part := cell_text(value, place))
        }
        text, is_slots = " ".join(parts.values()), task.metric == "joint_goal_accuracy"
        answers = [_slot_list(value, place) if is_slots else value for value in answers]
        listed = [item for value in answers for item in (value if isinstance(value, list) else [value])]
        targets = tuple(filter(None, (cell_text(value, place, is_slots) for value in listed)))
        if not text and not targets:
            continue
        if not text or not (targets or is_slots):
            column = task.target[0] if text else task.input[0]
            raise UserError(f"{place}: the column {column!r} is empty. Fill it in, or remove the row.")
        sizes = [(name, len(part)) for name, part in parts.items()]
        examples.append(Example(text, targets or (NO_SLOTS,), (sizes[0], sizes[-1]) if len(sizes) > 1 else ()))
    if not examples:
        raise UserError(f"{path} holds no examples. Add rows below the header.")
    return examples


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
    for place, values in read_records(path, columns, Task(train=path, input=columns), note):
        texts.append(" ".join(filter(None, (cell_text(value, place) for value in values))))
        if not texts[-1]:
            raise UserError(f"{place}: the column {columns[0]!r} is empty. Fill it in, or remove the row.")
    return texts


def cell_text(value: Any, place: str, may_be_slots: bool = False) -> str:
    if isinstance(value, Unreadable):
        raise UserError(f"{place}: a cell {value.reason}.")
    if isinstance(value, dict) and may_be_slots:
        return slot_text({slot: text for slot, item in value.items() if (text := cell_text(item, place))})
    if isinstance(value, dict | list | bytes):
        raise UserError(f"{place}: text is needed here, not {value!r:.60}. Write it as a string.")
    if value is None or value != value:
        return ""
    text = str(value).lower() if isinstance(value, bool) else str(value)
    if len(text) > MAX_LINE_CHARACTERS:
        raise UserError(f"{place}: a value has over {MAX_LINE_CHARACTERS:,} characters. Shorten it.")
    try:
        text.encode()
    except UnicodeEncodeError:
        raise UserError(f"{place}: {text!a:.60} holds half of a surrogate pair. Remove it.") from None
    return unicodedata.normalize("NFC", text.replace("\r\n", "\n").replace("\xa0", " ").strip())
