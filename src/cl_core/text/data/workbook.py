"""The cells of an xlsx file, as the text that the sheet shows."""

import re
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cl_core.errors import UserError


@dataclass(frozen=True)
class Unreadable:
    """A cell whose text is uncertain. It is an error only in a column that is used."""

    reason: str


def read_sheets(path: Path, max_bytes: int) -> dict[str, list[list[str | Unreadable]]]:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > max_bytes:
                raise UserError(f"{path} unpacks to more than {max_bytes >> 20} MiB. Save a part of it as CSV.")
        book = openpyxl.load_workbook(path, read_only=True, data_only=True)
        sheets = {}
        for sheet in book.worksheets:
            # Some programs record a wrong size, and openpyxl would stop there.
            sheet.reset_dimensions()
            sheets[sheet.title] = [[_shown(cell) for cell in row] for row in sheet.iter_rows()]
        book.close()
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError, OSError) as error:
        raise UserError(f"{path}: this is not a whole xlsx file ({error}). Save it again.") from None
    return sheets


def _shown(cell: Any) -> str | Unreadable:
    value = cell.value
    if cell.data_type == "e":
        return Unreadable(f"holds the error {value}. Correct the formula")
    if value is None or isinstance(value, str):
        return (value or "").replace("_x000D_", "")
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        if cell.number_format in ("General", "@"):
            return f"{value:.15g}"
        if zeros := re.fullmatch(r"0+(?:\.(0+))?", cell.number_format):
            return f"{value:0{len(zeros[0]) + (value < 0)}.{len(zeros[1] or '')}f}"
    return Unreadable(f"holds {value} in the format {cell.number_format}, so its text is unclear. Enter it as text")
