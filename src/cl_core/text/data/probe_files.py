"""Reads the files of probes that are scored by likelihood."""

import ast
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from cl_core.config.schema import Split, Task
from cl_core.data.findings import Note
from cl_core.data.own_splits import SplitColumn
from cl_core.data.tables.delimited import read_text
from cl_core.data.tables.records import Layout, cell_text, read_records
from cl_core.errors import UserError
from cl_core.text.data.examples import Example


def read_probe_file(path: Path, task: Task, note: Note) -> tuple[list[Example], list[Split]]:
    """A text for perplexity has no targets. The targets of a choice are its options, the right one first."""
    if len(task.target) > 1:
        raise UserError("a multiple-choice question has one right answer. Give `target` one column.")
    columns = [*task.input, *(task.target + task.choices if task.choices else ())]
    examples, column = [], SplitColumn(task.split, [*columns, "is_valid"])
    if path.suffix.lower() == ".txt" and not task.choices and "input" not in task.model_fields_set and path.is_file():
        lines = map(str.strip, read_text(path, task.encoding, note).split("\n"))
        examples = [Example(line, ()) for line in lines if line]
    else:
        for place, values, row in read_records(path, columns, Layout(task.encoding, task.delimiter, task.sheet), note):
            text = " ".join(filter(None, (cell_text(x, place) for x in values[: len(task.input)])))
            rest = values[len(task.input) :]
            if text:
                examples.append(Example(text, _options(rest[0], rest[1:], place) if rest else ()))
                column.see(place, row)
            elif any(rest):
                raise UserError(f"{place}: the column {task.input[0]!r} is empty. Fill it in, or remove the row.")
    if not examples:
        raise UserError(f"{path} holds no examples. Add some.")
    return examples, column.marks(path)


def _options(target: Any, cells: list[Any], place: str) -> tuple[str, ...]:
    listed = cells if len(cells) > 1 else _as_list(cells[0], place)
    right, options = cell_text(target, place), dict.fromkeys(filter(None, (cell_text(x, place) for x in listed)))
    if right not in options:
        raise UserError(f"{place}: the answer {right!r:.60} is none of the options. Write the right option's own text.")
    if len(options) < 2:
        raise UserError(f"{place}: there is only one option. Add another, or remove the row.")
    return right, *(option for option in options if option != right)


def _as_list(cell: Any, place: str) -> list[Any]:
    """A spreadsheet holds a list as text, which JSON or Python wrote."""
    value = cell
    for read in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError):
            value = read(value.strip()) if isinstance(value, str) else value
    if not isinstance(value, list):
        raise UserError(
            f'{place}: the options {cell!r:.60} are not a list. Write ["one", "another"], or give each option a column '
            "and list those under `choices`."
        )
    return value
