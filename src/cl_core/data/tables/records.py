"""Reads named columns from a user's file: CSV, TSV, JSON, JSONL, YAML, Parquet or xlsx."""

import json
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cl_core.config.yaml_file import parse_document
from cl_core.data.findings import Note
from cl_core.data.tables.delimited import (
    HEADER_ROWS,
    MAX_LINE_CHARACTERS,
    check_line_lengths,
    delimited_rows,
    leading_rows,
    read_text,
)
from cl_core.data.tables.objects import Entry, are_turns, has_columns, locate, object_records, plain, questions_of
from cl_core.data.tables.parquet import Unreadable, flat_columns, parquet_columns, parquet_rows
from cl_core.data.tables.workbook import read_sheets
from cl_core.data.tables.yaml_items import is_rasa, rasa_items
from cl_core.errors import UserError, unknown

MAX_FILE_BYTES = 512 << 20
DELIMITED = (".csv", ".tsv", ".tab", ".txt")
SUFFIXES = (*DELIMITED, ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx", ".xlsm")
YAML = (".yml", ".yaml")
"""Read only where they are named, since one that lies beside data is more likely its config."""
HEADINGS = {"input", "target", "text", "label", "labels", "class", "class index", "category", "sentence", "title"}


@dataclass(frozen=True)
class Layout:
    encoding: str | None = None
    delimiter: str | None = None
    sheet: str | None = None
    likely: Sequence[str] = ()
    """Further names by which the header is known."""


def read_records(path: Path, columns: list[str], layout: Layout, note: Note) -> Iterable[Entry]:
    suffix = path.suffix.lower()
    if not path.is_file():
        raise UserError(f"{path} is not a file. Relative paths start at the working directory.")
    if suffix not in (*SUFFIXES, *YAML):
        raise UserError(f"{path}: unknown type of file. Save it as .csv, .tsv, .json, .jsonl, .yml, .parquet or .xlsx.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise UserError(f"{path} is larger than {MAX_FILE_BYTES >> 20} MiB. Use a sample of it.")
    if suffix == ".parquet":
        names, outer = parquet_columns(path), {plain(x) for name in columns for x in (name, name.partition(".")[0])}
        chosen = [name for name in names if plain(name) in outer]
        read = list(dict.fromkeys([*chosen, *flat_columns(path)])) if len(chosen) >= len(set(columns)) else names
        items = [(f"{path}, row {number}", row) for number, row in enumerate(parquet_rows(path, read), start=1)]
        return object_records(items, columns, note)
    if suffix in (".xlsx", ".xlsm"):
        return _workbook(path, layout, columns, note)
    text = read_text(path, layout.encoding, note)
    if suffix in DELIMITED:
        return _delimited(path, text, layout, columns, note)
    found = (_yaml_items if suffix in YAML else _json_items)(path, text, columns, note)
    return object_records([x for item in found for x in questions_of(*item)], columns, note)


def cell_text(value: Any, place: str) -> str:
    if isinstance(value, Unreadable):
        raise UserError(f"{place}: a cell {value.reason}.")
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


def _delimited(path: Path, text: str, layout: Layout, columns: list[str], note: Note) -> Iterator[Entry]:
    check_line_lengths(path, text)
    leading = {delimiter: leading_rows(text, delimiter) for delimiter in layout.delimiter or ",\t;|"}
    names = [*columns, *layout.likely]
    rows = ((_likeness(cells, names, line), x, line) for x in leading for line, cells in enumerate(leading[x], start=1))
    likeness, delimiter, line = max(rows, key=lambda x: x[0], default=((0,), ",", 1))
    if _are_positions(columns) or not likeness[0]:
        delimiter, line = max(leading, key=lambda x: _evenness(leading[x])), 1
    return _below_header(f"{path}:", delimited_rows(path, text, delimiter, line), columns, note)


def _are_positions(columns: list[str]) -> bool:
    return bool(columns) and all(map(str.isdecimal, columns))


def _evenness(rows: list[list[str]]) -> tuple[int, int]:
    """How many rows a separator cuts into equally many cells, and how few tabs and quotes it leaves in them."""
    widths = [len(cells) for cells in rows if len(cells) > 1]
    left = sum(cell.count("\t") + cell.count('"') for cells in rows for cell in cells)
    return max(map(widths.count, widths), default=0), -left


def _numbered(where: str, rows: Sequence[tuple[int, list[Any]]], columns: list[str]) -> Sequence[tuple[int, list[Any]]]:
    """Under a header that counts the columns from 1, unless the first row has these numbers as its names."""
    rows = [row for row in rows if any(map(plain, row[1]))]
    line, cells = rows[0] if rows else (1, [])
    names = set(map(plain, cells))
    if names >= set(columns) and all(name.isdecimal() for name in names - {""}):
        return rows
    if len(names & HEADINGS) > 1 or names <= HEADINGS:
        raise UserError(
            f"{where}{line} looks like a header, but would be learned as an example. Give the columns by their names."
        )
    return [(line, [str(number + 1) for number in range(len(cells))]), *rows]


def _workbook(path: Path, layout: Layout, columns: list[str], note: Note) -> Iterator[Entry]:
    sheets, wanted = read_sheets(path, MAX_FILE_BYTES), layout.sheet
    if wanted is not None and wanted not in sheets:
        raise UserError(f"{path}: {unknown('sheet', wanted, sheets)}")
    candidates = [
        (_likeness(cells, [*columns, *layout.likely], line), name, line)
        for name in ([wanted] if wanted else sheets)
        for line, cells in enumerate(sheets[name][:HEADER_ROWS], start=1)
    ]
    complete = sorted({name for likeness, name, _ in candidates if likeness[0] >= max(1, len(columns))})
    if len(complete) > 1:
        raise UserError(f"{path}: the sheets {' and '.join(map(repr, complete))} all have the columns. Set `sheet`.")
    _, name, line = max(candidates, key=lambda x: x[0], default=((), next(iter(sheets)), 1))
    rows = list(enumerate(sheets[name], start=1))[0 if _are_positions(columns) else line - 1 :]
    # A sheet's cells cannot slip out of their columns, so a remark beside the table is harmless.
    width = len(rows[0][1]) if rows else 0
    padded = [(number, [*cells, *[""] * width][:width]) for number, cells in rows]
    return _below_header(f"{path}, sheet {name}, row ", padded, columns, note)


def _below_header(where: str, rows: Sequence[tuple[int, list[Any]]], columns: list[str], note: Note) -> Iterator[Entry]:
    rows = _numbered(where, rows, columns) if _are_positions(columns) else rows
    line, header = rows[0] if rows else (1, [])
    indices = locate(f"{where}{line}", header, columns)
    named = max((index + 1 for index, name in enumerate(header) if plain(name)), default=0)
    names = list(map(plain, header))
    for line, cells in rows[1:]:
        if not any(map(plain, cells)):
            continue
        if any(map(plain, cells[len(header) :])) or len(cells) < named:
            raise UserError(
                f"{where}{line}: this row has {len(cells)} cells, and the header {len(header)}. Put a cell that holds "
                "the separator in quotes, or remove a row that is not data."
            )
        if all(map(str.__eq__, map(plain, cells), names)):
            note(f"{where}{line} repeats the header, and was skipped.")
        else:
            yield (
                f"{where}{line}",
                [cells[index] for index in indices],
                dict(zip(map(str, header), cells, strict=False)),
            )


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


def _yaml_items(path: Path, text: str, columns: list[str], note: Note) -> Iterator[tuple[str, Any]]:
    document = parse_document(text, str(path), list_key="examples")
    if is_rasa(document.values):
        return rasa_items(document)
    items = _unwrapped(path, document.values, columns, note) or [document.values] * bool(document.values)
    return ((f"{path}, item {number}", item) for number, item in enumerate(items, start=1))


def _unwrapped(path: Path, value: Any, columns: list[str], note: Note) -> list[Any] | None:
    """The examples of a whole document: a list, or the one list of objects that lies some keys down."""
    if not isinstance(value, dict):
        return value if isinstance(value, list) else None
    if any(map(are_turns, value.values())):
        return None
    if isinstance(instances := value.get("Instances"), list) and "Definition" in value:
        if "definition" not in map(plain, columns):
            note(f"{path}: only its Instances are read. To read the instruction too, set `input: [Definition, input]`.")
        definition = value["Definition"] if isinstance(value["Definition"], str) else " ".join(value["Definition"])
        return [{"Definition": definition} | item if isinstance(item, dict) else item for item in instances]
    lists = dict(_object_lists(value))
    fitting = {name: items for name, items in lists.items() if any(has_columns(x, columns) for x in items)}
    if not fitting and has_columns(value, columns) and any(isinstance(x, str) for x in value.values()):
        return None
    lists = fitting or lists
    if len(lists) > 1:
        raise UserError(f"{path} holds several lists of examples ({', '.join(lists)}). Save each in its own file.")
    if not lists and value and all(isinstance(item, list | dict) for item in value.values()):
        raise UserError(f'{path} holds columns, not examples. Save a list of objects (pandas: orient="records").')
    return next(iter(lists.values()), None)


def _object_lists(value: dict[str, Any], above: str = "") -> Iterator[tuple[str, list[Any]]]:
    for name, item in value.items():
        if isinstance(item, dict):
            yield from _object_lists(item, f"{above}{name}.")
        elif isinstance(item, list) and item and isinstance(item[0], dict):
            yield above + name, item


def _likeness(cells: Sequence[object], columns: list[str], line: int) -> tuple[int, bool, int]:
    """How much a row looks like the header. Without any match, the first row of several cells wins."""
    names = set(map(plain, cells)) - {""}
    return sum(plain(column) in names for column in columns), len(names) > 1, -line
