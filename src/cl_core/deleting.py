"""The one place that deletes. A folder that users see may hold their files too, so it is emptied file by file."""

import re
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path


def files_named(folder: Path, pattern: str) -> list[Path]:
    """The files directly in `folder` whose whole name matches."""
    return sorted(file for file in folder.glob("*") if re.fullmatch(pattern, file.name) and file.is_file())


def delete_files(files: Iterable[Path], tidy_below: Path | None = None) -> None:
    """cl-core must have written each. Folders that they leave empty go too, if they lie below `tidy_below`."""
    for file in list(files):
        file.unlink(missing_ok=True)
        if tidy_below:
            delete_if_empty(file.parent, tidy_below)


def delete_if_empty(folder: Path, below: Path) -> None:
    with suppress(OSError):
        while below in folder.parents:
            folder.rmdir()
            folder = folder.parent


def delete_scratch(folder: Path) -> None:
    """For a hidden or temporary folder that one piece of work made for itself."""
    shutil.rmtree(folder, ignore_errors=True)
