"""The cells of an xlsx file, as the text that the sheet shows."""

import re
import zipfile
from decimal import ROUND_HALF_UP, Decimal, localcontext
from pathlib import Path
from typing import Any

from cl_core.data.tables.parquet import Unreadable
from cl_core.errors import UserError


def read_sheets(path: Path, max_bytes: int) -> dict[str, list[list[str | Unreadable]]]:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > max_bytes:
                raise UserError(f"{path} unpacks to more than {max_bytes >> 20} MiB. Save a part of it as CSV.")
        # openpyxl gives either a formula or its stored value.
        books = [openpyxl.load_workbook(path, read_only=True, data_only=only) for only in (True, False)]
        sheets = {}
        for both in zip(*(book.worksheets for book in books), strict=True):
            # Some programs record a wrong size, and openpyxl would stop there.
            for sheet in both:
                sheet.reset_dimensions()
            rows = zip(*(sheet.iter_rows() for sheet in both), strict=True)
            sheets[both[0].title] = [list(map(_shown, cells, typed)) for cells, typed in rows]
        for book in books:
            book.close()
    except UserError:
        raise
    except Exception as error:  # A damaged file can fail anywhere in zipfile, zlib or openpyxl.
        raise UserError(f"{path}: this is not a whole xlsx file ({error}). Save it again.") from None
    return sheets


def _shown(cell: Any, typed: Any) -> str | Unreadable:
    value = cell.value
    if typed.data_type == "f" and value is None and cell.data_type == "n":
        return Unreadable(
            f"({typed.coordinate}) holds a formula without its value. Save the file from a spreadsheet program"
        )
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
            with localcontext(rounding=ROUND_HALF_UP):
                digits = f"{Decimal(f'{abs(value):.15g}'):0{len(zeros[0])}.{len(zeros[1] or '')}f}"
            return f"-{digits}" if value < 0 and float(digits) else digits
    return Unreadable(f"holds {value} in the format {cell.number_format}, so its text is unclear. Enter it as text")
