"""Which columns of a table, or arrays of a file, hold the images and what is known of them."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cl_core.config.schema import OFF
from cl_core.data.tables.objects import plain
from cl_core.data.tables.parquet import Unreadable
from cl_core.errors import UserError, unknown

USUAL_NAMES = {
    "image": (("image", "images", "img", "x"), ("path", "file_name", "filename", "file", "image_path", "filepath")),
    "label": (("label", "labels", "y"), ("class", "category", "target", "class_name")),
    "group": (("group", "groups"),),
}
"""A later set counts only where none of an earlier one is there."""


@dataclass(frozen=True)
class Columns:
    """As the config names them."""

    image: str | None = None
    label: str | None = None
    split: str | None = None
    group: str | None = None

    def find(self, role: str, names: Collection[str], path: Path) -> str | None:
        given = getattr(self, role)
        if given == OFF or given in names:
            return None if given == OFF else str(given)
        names = names if given or role != "group" else [name for name in names if name != self.label]
        for wanted in [(plain(given),)] if given else USUAL_NAMES[role]:
            if len(matches := [name for name in names if plain(name) in wanted]) > 1:
                raise UserError(f"{path}: both {matches[0]!r} and {matches[1]!r} could hold the {role}s. Set `{role}`.")
            if matches:
                return matches[0]
        return self._missing(role, names, path) if given else None

    def needed(self, role: str, names: Collection[str], path: Path) -> str:
        return self.find(role, names, path) or self._missing(role, names, path)

    def _missing(self, role: str, names: Collection[str], path: Path) -> str:
        raise UserError(f"{path}: {unknown('column', getattr(self, role) or role, names)} Set `{role}` to one.")


def label_of(value: Any, name: str) -> str:
    if not (text := text_of(value, name)) or isinstance(value, list | dict):
        raise UserError(f"{name}: this image needs one label, and has {value!r}. Label it or remove it.")
    return text


def text_of(value: Any, name: str) -> str | None:
    if isinstance(value, Unreadable):
        raise UserError(f"{name}: this image's row {value.reason}.")
    text = value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
    return None if value is None or value != value else text.strip() or None
