"""Images in one folder per class."""

import os
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from PIL import Image

from cl_core.config.schema import Split
from cl_core.errors import UserError
from cl_core.vision.data.pixels import MAX_FILE_BYTES, Picture

SPLIT_NAMES: dict[str, Split] = {
    "train": "train",
    "training": "train",
    "val": "validation",
    "valid": "validation",
    "validation": "validation",
    "test": "test",
    "testing": "test",
}
LITTER = {"thumbs.db", "desktop.ini", "__macosx", "@eadir"}
HIDDEN_LITTER = (".ipynb_checkpoints", ".git", ".cache", ".thumb", ".appledouble", ".trash")
HOLD_OUT = "Sort them into classes, or name only the training images with `train`, and a part of those is held out."
NOT_PICTURES = {".pdf", ".ps", ".eps", ".h5", ".hdf", ".mpg", ".mpeg", ".bufr", ".grib", ".wmf", ".emf"}


def split_folders(root: Path) -> dict[Split, Path]:
    """Tell `train/<class>/*` from `<class>/*`, in which a class may itself be called "train"."""
    folders = [entry for entry in _entries(root) if entry.is_dir()]
    named = [folder for folder in folders if folder.name.lower() in SPLIT_NAMES]
    splits = {SPLIT_NAMES[folder.name.lower()]: folder for folder in named}
    if "train" not in splits or not any(entry.is_dir() for entry in _entries(splits["train"])):
        return {"train": root}
    if len(splits) < len(folders):
        extra = next(folder for folder in folders if folder not in splits.values())
        raise UserError(
            f"{root} has {splits['train'].name}/<class>/, so it is unclear what {extra.name}/ is. Move it away, or "
            "name the folders with `train`, `valid` and `test`."
        )
    return splits


def folder_pictures(root: Path, only: Collection[str] | None, note: Callable[[str], None]) -> Iterator[Picture]:
    skipped: Counter[str] = Counter()
    inner: dict[str, set[str]] = {}
    hidden = [x for x in sorted(root.glob(".*/")) if not x.name.lower().startswith(HIDDEN_LITTER)]
    for entry in (*_entries(root), *hidden):
        # macOS stores accents decomposed, and people type them composed.
        label = unicodedata.normalize("NFC", entry.name)
        if not entry.is_dir():
            skipped["outside any class folder"] += 1
        elif entry in hidden and only is None:
            if any(map(_is_picture, entry.iterdir())):
                note(f"{_shown(entry)} is hidden, and was not read. Rename a class, or list it under `classes`.")
        elif only is None or label in only:
            if _shown(entry.name) != entry.name:
                raise UserError(f"{_shown(entry)}: the name of this class is not UTF-8. Rename the folder.")
            files = _pictures_below(entry, skipped)
            inner[label] = {file.parent.name for file in files if file.parent != entry}
            yield from (picture_of(label, file) for file in files)
    if not inner and only is None and any(map(_is_picture, _entries(root))):
        raise UserError(f"the images in {root} lie in no class folder, so they have no labels. {HOLD_OUT}")
    _note_skipped(root, skipped, note)
    _note_nesting(root, inner, note)


def _note_nesting(root: Path, inner: dict[str, set[str]], note: Callable[[str], None]) -> None:
    """`inner` has the subfolders of each class."""
    counts = Counter(name for names in inner.values() for name in names)
    shared = sorted(name for name, count in counts.items() if count > 1)
    if shared or (len(inner) > 1 and all(len(names) > 1 for names in inner.values())):
        classes, below = ", ".join(list(inner)[:10]), ", ".join(map(_shown, (shared or sorted(counts))[:5]))
        note(
            f"{root}: the classes are {classes}, and their subfolders, such as {below}, are merged into them. If "
            "those are the classes or the splits, move them, or set `train` and `test` to the folders of the classes."
        )


def _shown(name: str | Path) -> str:
    return os.fsencode(name).decode(errors="backslashreplace")


def _is_picture(file: Path) -> bool:
    return file.suffix.lower() in Image.registered_extensions() and file.suffix.lower() not in NOT_PICTURES


def picture_files(path: Path, note: Callable[[str], None]) -> list[Path]:
    """A file itself, or all images below a folder."""
    skipped: Counter[str] = Counter()
    files = _pictures_below(path, skipped) if path.is_dir() else [path]
    _note_skipped(path, skipped, note)
    return files


def _pictures_below(folder: Path, skipped: Counter[str]) -> list[Path]:
    files = list(_files_below(folder, frozenset()))
    pictures = list(filter(_is_picture, files))
    others = [file.suffix or "(none)" for file in files if not _is_picture(file)]
    skipped.update(f"of type {_shown(suffix)}" for suffix in others)
    if not pictures:
        found = f", only {', '.join(sorted({_shown(x).upper() for x in others}))} files" if others else ""
        raise UserError(
            f"{folder} holds no image of a known type{found}. Save some as PNG or JPEG, or remove the folder."
        )
    return pictures


def _note_skipped(root: Path, skipped: Counter[str], note: Callable[[str], None]) -> None:
    if skipped:
        note(f"{root}: files that were not read: {', '.join(f'{n} {why}' for why, n in sorted(skipped.items()))}.")


def picture_of(label: str, file: Path) -> Picture:
    try:
        status = file.stat()
    except OSError as error:
        raise UserError(f"{file}: cannot read this image ({error.strerror}). Replace or remove it.") from None
    if status.st_size > MAX_FILE_BYTES:
        raise UserError(f"{file}: this image is larger than {MAX_FILE_BYTES >> 30} GiB. Scale it down.")
    return Picture(label, _shown(file), file.read_bytes, f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}")


def _entries(folder: Path) -> list[Path]:
    return sorted(x for x in folder.iterdir() if not x.name.startswith(".") and x.name.lower() not in LITTER)


def _files_below(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
    real = folder.resolve()
    if real in above:
        raise UserError(f"{folder} links to a folder above itself. Remove the link.")
    for entry in _entries(folder):
        yield from _files_below(entry, above | {real}) if entry.is_dir() else [entry]
