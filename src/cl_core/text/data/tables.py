"""Reads named columns from a user's file: CSV, TSV, JSON, JSONL, Parquet or xlsx."""

import json
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from cl_core.config.schema import Task
from cl_core.data.parquet import parquet_columns, parquet_rows
from cl_core.errors import UserError, unknown
from cl_core.text.data.delimited import HEADER_ROWS, check_line_lengths, delimited_rows, leading_rows, read_text
from cl_core.text.data.workbook import read_sheets

MAX_FILE_BYTES = 512 << 20
Record = tuple[str, list[Any]]
"""Where a row is, and its values in the wanted columns."""
Note = Callable[[str], None]


def read_records(path: Path, columns: list[str], task: Task, note: Note) -> Iterable[Record]:
    """`task` may name the encoding, the delimiter or the sheet."""
    suffix = path.suffix.lower()
    if not path.is_file():
        raise UserError(f"{path} is not a file. Relative paths start at the working directory.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise UserError(f"{path} is larger than {MAX_FILE_BYTES >> 20} MiB. Use a sample of it.")
    if suffix == ".parquet":
        names = parquet_columns(path)
        chosen = [names[index] for index in _locate(str(path), names, columns)]
        rows = enumerate(parquet_rows(path, list(dict.fromkeys(chosen))), start=1)
        return ((f"{path}, row {number}", [row[name] for name in chosen]) for number, row in rows)
    if suffix in (".xlsx", ".xlsm"):
        return _workbook(path, task.sheet, columns, note)
    if suffix not in (".csv", ".tsv", ".tab", ".txt", ".json", ".jsonl", ".ndjson"):
        raise UserError(f"{path}: unknown type of file. Save it as .csv, .tsv, .json, .jsonl, .parquet or .xlsx.")
    text = read_text(path, task.encoding, note)
    if "json" in suffix:
        return (_from_object(place, item, columns) for place, item in _json_items(path, text))
    check_line_lengths(path, text)
    candidates = [
        (delimiter, line, cells)
        for delimiter in task.delimiter or ",\t;|"
        for line, cells in enumerate(leading_rows(text, delimiter), start=1)
    ]
    delimiter, line, _ = max(candidates, key=lambda x: _likeness(x[2], columns, x[1]), default=(",", 1, []))
    return _below_header(f"{path}:", delimited_rows(path, text, delimiter, line), columns, note)


def _workbook(path: Path, wanted: str | None, columns: list[str], note: Note) -> Iterator[Record]:
    sheets = read_sheets(path, MAX_FILE_BYTES)
    if wanted is not None and wanted not in sheets:
        raise UserError(f"{path}: {unknown('sheet', wanted, sheets)}")
    candidates = [
        (_likeness(cells, columns, line), name, line)
        for name in ([wanted] if wanted else sheets)
        for line, cells in enumerate(sheets[name][:HEADER_ROWS], start=1)
    ]
    complete = sorted({name for likeness, name, _ in candidates if likeness[0] == len(columns)})
    if len(complete) > 1:
        raise UserError(f"{path}: the sheets {' and '.join(map(repr, complete))} all have the columns. Set `sheet`.")
    _, name, line = max(candidates, key=lambda x: x[0], default=((), next(iter(sheets)), 1))
    rows = list(enumerate(sheets[name], start=1))[line - 1 :]
    # A sheet's cells cannot slip out of their columns, so a remark beside the table is harmless.
    width = len(rows[0][1]) if rows else 0
    padded = [(number, [*cells, *[""] * width][:width]) for number, cells in rows]
    return _below_header(f"{path}, sheet {name}, row ", padded, columns, note)


def _below_header(
    where: str, rows: Sequence[tuple[int, list[Any]]], columns: list[str], note: Note
) -> Iterator[Record]:
    line, header = rows[0] if rows else (1, [])
    indices = _locate(f"{where}{line}", header, columns)
    named = max(index + 1 for index, name in enumerate(header) if _plain(name))
    for line, cells in rows[1:]:
        if not any(map(_plain, cells)):
            continue
        if any(map(_plain, cells[len(header) :])) or len(cells) < named:
            raise UserError(
                f"{where}{line}: this row has {len(cells)} cells, and the header {len(header)}. Put a cell that holds "
                "the separator in quotes, or remove a row that is not data."
            )
        if list(map(_plain, cells)) == list(map(_plain, header)):
            note(f"{where}{line} repeats the header, and was skipped.")
        else:
            yield f"{where}{line}", [cells[index] for index in indices]


def _json_items(path: Path, text: str) -> Iterator[tuple[str, Any]]:
    def distinct(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(dict(pairs)) < len(pairs):
            raise UserError(f"{path}: an object has a key twice: {pairs!s:.120}. Remove one.")
        return dict(pairs)

    # Numbers stay the text that they are in the file: 1.0 is not 1.
    decoder = json.JSONDecoder(
        parse_float=str, parse_int=str, parse_constant=lambda _: None, object_pairs_hook=distinct
    )
    values, at, line = [], 0, 1
    try:
        while (start := json.decoder.WHITESPACE.match(text, at).end()) < len(text):  # type: ignore[attr-defined]
            line += text.count("\n", at, start)
            value, at = decoder.raw_decode(text, start)
            values.append((f"{path}:{line}", value))
            line += text.count("\n", start, at)
    except json.JSONDecodeError as error:
        raise UserError(f"{path}:{error.lineno}: this is not valid JSON ({error.msg}). Correct it.") from None
    except RecursionError:
        raise UserError(f"{path}:{line}: this JSON is nested too deeply. Write one flat object per example.") from None
    if len(values) == 1 and (items := _unwrapped(path, values[0][1])) is not None:
        return ((f"{path}, item {number}", item) for number, item in enumerate(items, start=1))
    return iter(values)


def _unwrapped(path: Path, value: Any) -> list[Any] | None:
    """The examples of a whole JSON document: a list, or an object around one list of objects."""
    if not isinstance(value, dict):
        return value if isinstance(value, list) else None
    lists = [name for name, item in value.items() if isinstance(item, list) and item and isinstance(item[0], dict)]
    if len(lists) > 1:
        raise UserError(f"{path} holds several lists of examples ({', '.join(lists)}). Save each in its own file.")
    if not lists and value and all(isinstance(item, list | dict) for item in value.values()):
        raise UserError(f'{path} holds columns, not examples. Save a list of objects (pandas: orient="records").')
    return value[lists[0]] if lists else None


def _from_object(place: str, item: Any, columns: list[str]) -> Record:
    if not isinstance(item, dict):
        raise UserError(f"{place}: an example must be an object with the keys {', '.join(columns)}.")
    values = list(item.values())
    return place, [values[index] for index in _locate(place, list(item), columns)]


def _plain(name: object) -> str:
    return " ".join(unicodedata.normalize("NFC", str(name)).casefold().split())


def _likeness(cells: Sequence[object], columns: list[str], line: int) -> tuple[int, bool, int]:
    """How much a row looks like the header. Without any match, the first row of several cells wins."""
    names = set(map(_plain, cells)) - {""}
    return sum(_plain(column) in names for column in columns), len(names) > 1, -line


def _locate(place: str, header: Sequence[object], columns: list[str]) -> list[int]:
    indices = []
    for column in columns:
        matches = [index for index, name in enumerate(header) if name == column]
        matches = matches or [index for index, name in enumerate(header) if _plain(name) == _plain(column)]
        if not matches:
            problem = unknown("column", column, (f"{name!s:.40}" for name in header))
            raise UserError(
                f"{place}: {problem} Name the columns with the task's `input` and `target`, or with --column."
            )
        if len(matches) > 1:
            raise UserError(f"{place}: {len(matches)} columns are called {column!r}. Rename all but one.")
        indices.append(matches[0])
    return indices
