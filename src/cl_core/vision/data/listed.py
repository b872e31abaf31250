"""A table of images: CSV and its kin, Parquet, a list such as train.txt, or CUB's lists."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, repeat
from pathlib import Path, PurePosixPath
from typing import Any

from cl_core.config.schema import Split
from cl_core.data.findings import Note
from cl_core.data.own_splits import SplitColumn, split_of
from cl_core.data.tables.delimited import read_text
from cl_core.data.tables.parquet import flat_columns, parquet_columns, parquet_rows
from cl_core.data.tables.records import DELIMITED, Layout, read_records
from cl_core.errors import UserError
from cl_core.vision.data.columns import USUAL_NAMES, Columns, label_of, text_of
from cl_core.vision.data.folders import is_picture, picture_of
from cl_core.vision.data.pixels import Picture

CUB_SPLITS, CUB_IMAGES = "train_test_split.txt", "images.txt"
LISTED = re.compile(r'"?(?P<path>[^"\t]*?\.[A-Za-z][A-Za-z0-9]{1,3})"?(?:(?P<gap>[,;\t]|\s)\s*(?P<rest>.*))?')
Row = tuple[str, dict[str, Any]]


class ImageTable:
    def __init__(self, path: Path, columns: Columns, layout: Layout, note: Note) -> None:
        self.path, self.columns = path, columns
        self._is_packed = path.suffix.lower() == ".parquet"
        self._rows = [] if self._is_packed else list(_rows(path, layout, note))
        if not self._is_packed and not self._rows:
            raise UserError(f"{path} lists no images. Add rows below the header.")
        self.names = parquet_columns(path) if self._is_packed else list(self._rows[0][1])

    def says_more_than_folders(self) -> bool:
        return bool(self.columns.find("label", self.names, self.path) or self.marks())

    def marks(self) -> list[Split]:
        used = (self.columns.find(role, self.names, self.path) for role in ("image", "label"))
        column = SplitColumn(self.columns.split, list(filter(None, used)))
        for place, row in self._read(flat_columns(self.path) if self._is_packed else []):
            column.see(place, row)
        return column.marks(self.path)

    def pictures(self, folder: Path) -> Iterator[Picture]:
        image = self.columns.needed("image", self.names, self.path)
        label, group = (self.columns.find(role, self.names, self.path) for role in ("label", "group"))
        rows = self._read(list(filter(None, dict.fromkeys([image, label, group]))))
        for (place, row), split in zip(rows, self.marks() or repeat(None), strict=False):
            content = row.get(image)
            content = content.get("bytes") or content.get("path") if isinstance(content, dict) else content
            if not content or not isinstance(content, bytes | str):
                raise UserError(f"{place}: the column {image!r} must hold an encoded image, or the path of one.")
            name = label_of(row.get(label), place) if label else self._folder_of(content)
            picture = (
                Picture(name, place, content.__bytes__)
                if isinstance(content, bytes)
                else _file(name, folder, content, place)
            )
            yield replace(picture, split=split, group=group and text_of(row.get(group), place))

    def _read(self, columns: list[str]) -> Iterable[Row]:
        if not self._is_packed:
            return self._rows
        return ((f"{self.path}, row {at}", row) for at, row in enumerate(parquet_rows(self.path, columns), start=1))

    def _folder_of(self, content: bytes | str) -> str:
        """Without a column of labels, an image's folder is its class."""
        name = PurePosixPath(content.strip().replace("\\", "/")).parent.name if isinstance(content, str) else ""
        return name or self.columns.needed("label", self.names, self.path)


def _file(label: str, folder: Path, written: str, place: str) -> Picture:
    file = folder / written.strip().replace("\\", "/")
    if not file.is_file():
        raise UserError(f"{place}: there is no file {file}. Correct the row, or set `folder` to where the paths start.")
    return picture_of(label, file)


def _rows(path: Path, layout: Layout, note: Note) -> Iterable[Row]:
    if path.name == CUB_SPLITS:
        return _cub_rows(path)
    if path.suffix.lower() in DELIMITED:
        lines = _lines(path, layout.encoding, note)
        if lines and (first := LISTED.fullmatch(lines[0][1])) and is_picture(Path(first["path"])):
            return (_listed(*line) for line in lines)
    likely = [name for names in chain(*USUAL_NAMES.values()) for name in names]
    return ((place, row) for place, _, row in read_records(path, [], replace(layout, likely=likely), note))


def _lines(path: Path, encoding: str | None, note: Note) -> list[tuple[str, str]]:
    lines = enumerate(read_text(path, encoding, note).split("\n"), start=1)
    return [(f"{path}:{number}", line.strip()) for number, line in lines if line.strip(" ,;\t")]


def _listed(place: str, line: str) -> Row:
    """A line without a header: a path, and then perhaps a label and a split."""
    match = LISTED.fullmatch(line)
    cells = (
        [x.strip('" ') for x in match["rest"].split(match["gap"]) if x.strip('" ')] if match and match["rest"] else []
    )
    split = cells.pop() if len(cells) > 1 and split_of(cells[-1]) else None
    if not match or (len(cells) > 1 and (match["gap"] != " " or any(map(str.isdecimal, cells)))):
        raise UserError(f"{place}: this is not a path and one label. Correct it, or give the table a header.")
    row = {"path": match["path"], "label": " ".join(cells), "split": split}
    return place, {name: value for name, value in row.items() if value}


def _cub_rows(path: Path) -> Iterator[Row]:
    """Its two lists share each image's number."""
    marks = dict(line.partition(" ")[::2] for _, line in _lines(path, None, print))
    for place, line in _lines(path.with_name(CUB_IMAGES), None, print):
        number, _, file = line.partition(" ")
        if marks.get(number) not in ("0", "1"):
            raise UserError(f"{place}: {path.name} has neither 0 nor 1 for the image {number}. Add that.")
        yield place, {"path": f"images/{file}", "is_train": marks[number]}
