"""Reads named columns from a user's file: CSV, TSV, JSON, JSONL, Parquet or xlsx."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from cl_core.config.schema import Task
from cl_core.data.parquet import parquet_columns, parquet_rows
from cl_core.errors import UserError, unknown
from cl_core.text.data.delimited import HEADER_ROWS, check_line_lengths, delimited_rows, leading_rows, read_text
from cl_core.text.data.shapes import Note, Record, are_turns, locate, object_records, plain
from cl_core.text.data.workbook import read_sheets

MAX_FILE_BYTES = 512 << 20


def read_records(path: Path, columns: list[str], task: Task, note: Note) -> Iterable[Record]:
    """`task` may name the encoding, the delimiter or the sheet."""
    suffix = path.suffix.lower()
    if not path.is_file():
        raise UserError(f"{path} is not a file. Relative paths start at the working directory.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise UserError(f"{path} is larger than {MAX_FILE_BYTES >> 20} MiB. Use a sample of it.")
    optional = [*task.input[1:], *task.target[1:]]
    if suffix == ".parquet":
        names, outer = parquet_columns(path), {plain(x) for name in columns for x in (name, name.partition(".")[0])}
        chosen = [name for name in names if plain(name) in outer]
        rows = enumerate(parquet_rows(path, chosen if len(chosen) >= len(set(columns)) else names), start=1)
        return object_records([(f"{path}, row {number}", row) for number, row in rows], columns, optional, note)
    if suffix in (".xlsx", ".xlsm"):
        return _workbook(path, task.sheet, columns, note)
    if suffix not in (".csv", ".tsv", ".tab", ".txt", ".json", ".jsonl", ".ndjson"):
        raise UserError(f"{path}: unknown type of file. Save it as .csv, .tsv, .json, .jsonl, .parquet or .xlsx.")
    text = read_text(path, task.encoding, note)
    if "json" in suffix:
        return object_records(list(_json_items(path, text, columns, note)), columns, optional, note)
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
    indices = locate(f"{where}{line}", header, columns)
    named = max(index + 1 for index, name in enumerate(header) if plain(name))
    for line, cells in rows[1:]:
        if not any(map(plain, cells)):
            continue
        if any(map(plain, cells[len(header) :])) or len(cells) < named:
            raise UserError(
                f"{where}{line}: this row has {len(cells)} cells, and the header {len(header)}. Put a cell that holds "
                "the separator in quotes, or remove a row that is not data."
            )
        if list(map(plain, cells)) == list(map(plain, header)):
            note(f"{where}{line} repeats the header, and was skipped.")
        else:
            yield f"{where}{line}", [cells[index] for index in indices]


def _json_items(path: Path, text: str, columns: list[str], note: Note) -> Iterator[tuple[str, Any]]:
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
    if len(values) == 1 and (items := _unwrapped(path, values[0][1], columns, note)) is not None:
        return ((f"{path}, item {number}", item) for number, item in enumerate(items, start=1))
    return iter(values)


def _unwrapped(path: Path, value: Any, columns: list[str], note: Note) -> list[Any] | None:
    """The examples of a whole JSON document: a list, or an object around one list of objects."""
    if not isinstance(value, dict):
        return value if isinstance(value, list) else None
    if any(map(are_turns, value.values())):
        return None
    if isinstance(instances := value.get("Instances"), list) and "Definition" in value:
        if "definition" not in map(plain, columns):
            note(f"{path}: only its Instances are read. To read the instruction too, set `input: [Definition, input]`.")
        definition = value["Definition"] if isinstance(value["Definition"], str) else " ".join(value["Definition"])
        return [{"Definition": definition} | item if isinstance(item, dict) else item for item in instances]
    lists = [name for name, item in value.items() if isinstance(item, list) and item and isinstance(item[0], dict)]
    if len(lists) > 1:
        raise UserError(f"{path} holds several lists of examples ({', '.join(lists)}). Save each in its own file.")
    if not lists and value and all(isinstance(item, list | dict) for item in value.values()):
        raise UserError(f'{path} holds columns, not examples. Save a list of objects (pandas: orient="records").')
    return value[lists[0]] if lists else None


def _likeness(cells: Sequence[object], columns: list[str], line: int) -> tuple[int, bool, int]:
    """How much a row looks like the header. Without any match, the first row of several cells wins."""
    names = set(map(plain, cells)) - {""}
    return sum(plain(column) in names for column in columns), len(names) > 1, -line
