"""Images in one folder per class."""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path

from PIL import Image

from cl_core.config.schema import OFF, Split
from cl_core.data.findings import Findings, Note
from cl_core.data.own_splits import SPLIT_WORDS, by_split, split_of
from cl_core.errors import UserError
from cl_core.metrics.labels import composed
from cl_core.vision.data.pixels import MAX_FILE_BYTES, Picture

LITTER = {"thumbs.db", "desktop.ini", "__macosx", "@eadir"}
HIDDEN_LITTER = (".ipynb_checkpoints", ".git", ".cache", ".thumb", ".appledouble", ".trash")
HOLD_OUT = "Sort them into classes, or name only the training images with `train`, and a part of those is held out."
NOT_PICTURES = {".pdf", ".ps", ".eps", ".h5", ".hdf", ".mpg", ".mpeg", ".bufr", ".grib", ".wmf", ".emf"}


def split_folders(root: Path) -> dict[Split, Path]:
    """Tell `train/<class>/*` from `<class>/*`, in which a class may itself be called "train". Empty for the latter."""
    folders = {entry.name: entry for entry in entries(root) if entry.is_dir()}
    named = by_split((name for name, folder in folders.items() if split_of(name) and _has_labels(folder)), root)
    if "train" not in named or (len(named) == 1 and named["train"].lower() not in SPLIT_WORDS and len(folders) > 1):
        return {}
    named = by_split(folders, root)
    if extra := min(folders.keys() - named.values(), default=None):
        raise UserError(
            f"{root} has {named['train']}/<class>/, so it is unclear what {extra}/ is. Move it away, or name the "
            "folders with `train`, `valid` and `test`."
        )
    return {split: _unwrapped(folders[name]) for split, name in named.items()}


def metadata_file(folder: Path) -> Path | None:
    """The table of Hugging Face's image folders."""
    return next((file for x in ("csv", "jsonl", "parquet") if (file := folder / f"metadata.{x}").is_file()), None)


def _has_labels(folder: Path) -> bool:
    return bool(metadata_file(folder)) or any(entry.is_dir() for entry in entries(folder))


def _unwrapped(folder: Path) -> Path:
    """Unpacking an archive often gives seg_train/seg_train/."""
    inner = entries(folder)
    is_doubled = len(inner) == 1 and inner[0].name == folder.name and inner[0].is_dir() and _has_labels(inner[0])
    return inner[0] if is_doubled else folder


def folder_pictures(
    root: Path, only: Collection[str] | None, group: str | None, findings: Findings
) -> Iterator[Picture]:
    skipped: Counter[str] = Counter()
    inner: dict[str, set[str]] = {}
    hidden = [x for x in sorted(root.glob(".*/")) if not x.name.lower().startswith(HIDDEN_LITTER)]
    for entry in (*entries(root), *hidden):
        # macOS stores accents decomposed, and people type them composed.
        label = composed(entry.name)
        if not entry.is_dir():
            skipped["outside any class folder"] += 1
        elif entry in hidden and only is None:
            if any(map(is_picture, entry.iterdir())):
                cure = f"It is {_shown(entry)}. Rename it, or list the classes under `classes`."
                findings.doubt("unread", "a hidden folder of images is not read", cure)
        elif only is None or label in only:
            if _shown(entry.name) != entry.name:
                raise UserError(f"{_shown(entry)}: the name of this class is not UTF-8. Rename the folder.")
            files = _pictures_below(entry, skipped)
            inner[label] = {file.parent.name for file in files if file.parent != entry}
            yield from (picture_of(label, file, _group_of(file, entry, group)) for file in files)
    if not inner and only is None and any(map(is_picture, entries(root))):
        raise UserError(f"the images in {root} lie in no class folder, so they have no labels. {HOLD_OUT}")
    _note_skipped(root, skipped, findings.warn)
    _check_nesting(root, inner, group is not None, findings)


def _group_of(file: Path, folder: Path, pattern: str | None) -> str | None:
    if pattern in (None, OFF):
        return None
    try:
        match = re.search(str(pattern), file.relative_to(folder).as_posix())
    except re.error as error:
        raise UserError(
            f"for folders, `group` is a regular expression, and this one is not valid ({error}). Correct it."
        ) from None
    if not match:
        raise UserError(
            f"{_shown(file)}: `group` matches nothing in its path below the class. Correct `group` or the path."
        )
    return match[0]


def _check_nesting(root: Path, inner: dict[str, set[str]], has_groups: bool, findings: Findings) -> None:
    """`inner` has the subfolders of each class."""
    counts = Counter(name for names in inner.values() for name in names)
    shared = sorted(name for name, count in counts.items() if count > 1)
    are_many = len(inner) > 1 and all(len(names) > 1 for names in inner.values())
    if any(map(split_of, shared)) or (not has_groups and len(counts) > 1 and (shared or are_many)):
        classes, below = ", ".join(list(inner)[:10]), ", ".join(map(_shown, (shared or sorted(counts))[:5]))
        cure = (
            f"In {root}, the classes are {classes}, with subfolders such as {below}. If those are the classes or the "
            "splits, move them. If each is one subject, set `group: '^[^/]+'`."
        )
        findings.doubt("subfolders", "the subfolders of each class are merged into it", cure)


def _shown(name: str | Path) -> str:
    return os.fsencode(name).decode(errors="backslashreplace")


def is_picture(file: Path) -> bool:
    return file.suffix.lower() in Image.registered_extensions() and file.suffix.lower() not in NOT_PICTURES


def picture_files(path: Path, note: Note) -> list[Path]:
    """A file itself, or all images below a folder."""
    skipped: Counter[str] = Counter()
    files = _pictures_below(path, skipped) if path.is_dir() else [path]
    _note_skipped(path, skipped, note)
    return files


def _pictures_below(folder: Path, skipped: Counter[str]) -> list[Path]:
    files = list(_files_below(folder, frozenset()))
    pictures = list(filter(is_picture, files))
    others = [file.suffix or "(none)" for file in files if not is_picture(file)]
    skipped.update(f"of type {_shown(suffix)}" for suffix in others)
    if not pictures:
        found = f", only {', '.join(sorted({_shown(x).upper() for x in others}))} files" if others else ""
        raise UserError(
            f"{folder} holds no image of a known type{found}. Save some as PNG or JPEG, or remove the folder."
        )
    return pictures


def _note_skipped(root: Path, skipped: Counter[str], note: Note) -> None:
    if skipped:
        note(f"{root}: files that were not read: {', '.join(f'{n} {why}' for why, n in sorted(skipped.items()))}.")


def picture_of(label: str, file: Path, group: str | None = None) -> Picture:
    try:
        status = file.stat()
    except OSError as error:
        raise UserError(f"{file}: cannot read this image ({error.strerror}). Replace or remove it.") from None
    if status.st_size > MAX_FILE_BYTES:
        raise UserError(f"{file}: this image is larger than {MAX_FILE_BYTES >> 30} GiB. Scale it down.")
    stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    return Picture(label, _shown(file), file.read_bytes, stamp, group=group)


def entries(folder: Path) -> list[Path]:
    return sorted(x for x in folder.iterdir() if not x.name.startswith(".") and x.name.lower() not in LITTER)


def _files_below(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
    real = folder.resolve()
    if real in above:
        raise UserError(f"{folder} links to a folder above itself. Remove the link.")
    for entry in entries(folder):
        yield from _files_below(entry, above | {real}) if entry.is_dir() else [entry]
