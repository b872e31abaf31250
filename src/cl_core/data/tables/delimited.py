"""Text files as people save them, and the rows of CSV and TSV files."""

import codecs
import csv
import io
import re
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

import chardet

from cl_core.errors import UserError

MAX_LINE_CHARACTERS = 1_000_000
HEADER_ROWS = 30
UNICODE = ("utf-8", "utf-16")
Row = tuple[int, list[str]]
"""The line on which a row starts, and its cells."""


def read_text(path: Path, encoding: str | None, note: Callable[[str], None]) -> str:
    data = path.read_bytes()
    name = encoding or _likely_encoding(data)
    try:
        text = data.decode(name)
    except LookupError:
        raise UserError(
            f"{name!r} is not a known encoding. Set `encoding` to a name such as utf-8 or cp1251."
        ) from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UserError(f"{path}:{line}: this is not {name.upper()}. Save it as UTF-8, or set `encoding`.") from None
    if not encoding and name not in UNICODE:
        lines = enumerate(data.splitlines(), start=1)
        line, odd = next(((at, x) for at, x in lines if "\ufffd" in x.decode(errors="replace")), (1, b""))
        words = [word for word in odd.decode(name, errors="replace").split() if not word.isascii()]
        doubt = f"{path}:{line}: this is not UTF-8. As {name}, it reads {' '.join(words)!r:.40}."
        # Excel writes Windows-1252 unasked. No other guess is trusted.
        if text != data.decode("cp1252", errors="replace"):
            raise UserError(f"{doubt} If that is right, set `encoding: {name}`. If not, save the file as UTF-8.")
        note(f"{doubt} If that is wrong, set `encoding`.")
    text = text.rstrip("\0\x1a")
    if "\0" in text:
        raise UserError(
            f"{path} contains NUL bytes. Remove them or, if it is UTF-16 without a BOM, set `encoding: utf-16-le`."
        )
    return re.sub(r"\r+\n|\r", "\n", text.replace("\ufeff", ""))


def _likely_encoding(data: bytes) -> str:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    # Lines of plain English would outvote the few that tell.
    telling = [line for line in data.splitlines() if not line.isascii()]
    if not telling or data.startswith(codecs.BOM_UTF8) or any(x.decode(errors="ignore").encode() == x for x in telling):
        return "utf-8"
    return (chardet.detect(b"\n".join(telling))["encoding"] or "cp1252").lower()


def check_line_lengths(path: Path, text: str) -> None:
    for number, line in enumerate(text.split("\n"), start=1):
        if len(line) > MAX_LINE_CHARACTERS:
            raise UserError(f"{path}:{number}: this line has over {MAX_LINE_CHARACTERS:,} characters. Shorten it.")


def leading_rows(text: str, delimiter: str) -> list[list[str]]:
    """Line by line, so that a stray quote in a title cannot hide the header."""
    return [next(_reader([line], delimiter), []) for line in islice(io.StringIO(text), HEADER_ROWS)]


def delimited_rows(path: Path, text: str, delimiter: str, header_line: int) -> list[Row]:
    """The header and all rows below it."""
    lines = io.StringIO(text).readlines()[header_line - 1 :]
    plain = [(number, line.rstrip("\n").split(delimiter)) for number, line in enumerate(lines, start=header_line)]
    # Many TSV files know no quoting: if every line has all its tabs, a quote that spans lines is only a quote.
    is_plain = delimiter == "\t" and len({len(cells) for _, cells in plain if any(cells)}) == 1
    try:
        quoted = list(_quoted_rows(path, lines, delimiter, header_line))
    except UserError:
        if is_plain:
            return plain
        raise
    return plain if is_plain and len(quoted) != len(plain) else quoted


def _quoted_rows(path: Path, lines: list[str], delimiter: str, first_line: int) -> Iterator[Row]:
    reader = _reader(lines, delimiter, strict=True)
    start = first_line
    try:
        for cells in reader:
            yield start, cells
            start = first_line + reader.line_num  # type: ignore[attr-defined]
    except csv.Error as error:
        raise UserError(
            f'{path}:{start}: a quote is not closed, or text follows it ({error}). Write a " inside a cell as "".'
        ) from None


def _reader(lines: list[str], delimiter: str, strict: bool = False) -> Iterator[list[str]]:
    csv.field_size_limit(MAX_LINE_CHARACTERS + 1)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " ", strict=strict)
