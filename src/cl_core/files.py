"""Hashes, JSON files and atomic writes."""

import fcntl
import hashlib
import json
import os
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import Any

from cl_core.deleting import delete_files, delete_scratch
from cl_core.errors import UserError

TEMPORARY_PREFIX, TEMPORARY_LOCK = "cl-core-", ".cl-core-temporary"


def digest(value: Any) -> str:
    """The SHA-256 of a JSON value, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def file_digest(path: Path, algorithm: str = "sha256") -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


def signature(path: Path) -> tuple[int, ...]:
    """It changes whenever the file does, even if its time of modification is set back."""
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def size_of(path: Path) -> int | None:
    try:
        return path.stat().st_size
    except (FileNotFoundError, NotADirectoryError):
        return None


def is_locked(path: Path) -> bool:
    """It only reads, so it works in a read-only folder."""
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def is_inner_path(name: object) -> bool:
    """Whether it names something below whatever folder it is joined to."""
    if not isinstance(name, str) or "\0" in name:
        return False
    path = PurePosixPath(name)
    return bool(path.parts) and not path.is_absolute() and ".." not in path.parts


def sync(path: Path) -> None:
    """Wait until the file is on the disk, so that a power cut cannot leave a finished step hollow."""
    with path.open("rb") as file:
        os.fsync(file.fileno())


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path that takes the place of `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        delete_files([temporary])


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """Yield a temporary folder that takes the place of a missing or empty one if the block succeeds."""
    folder = folder.absolute()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"{folder} exists, and nothing is overwritten. Choose a new or empty folder.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as temporary:
        (draft := Path(temporary, "draft")).mkdir()
        yield draft
        # Some libraries write through a private temporary file. The folder's mode shows the umask.
        for file in filter(Path.is_file, draft.rglob("*")):
            file.chmod(draft.stat().st_mode & 0o666)
        draft.replace(folder)


@contextmanager
def temporary_folder() -> Iterator[Path]:
    """One that `clear_abandoned_folders` finds if this process is killed."""
    folder = Path(tempfile.mkdtemp(prefix=TEMPORARY_PREFIX))
    try:
        with (draft := folder / f"{TEMPORARY_LOCK}.tmp").open("wb") as lock:
            # Without locks, the folder is never taken for abandoned.
            with suppress(OSError):
                fcntl.flock(lock, fcntl.LOCK_EX)
                draft.rename(folder / TEMPORARY_LOCK)
            yield folder
    finally:
        delete_scratch(folder)


def clear_abandoned_folders() -> None:
    """The system releases a folder's lock however its process ends."""
    for folder in Path(tempfile.gettempdir()).glob(f"{TEMPORARY_PREFIX}*"):
        with suppress(OSError):
            if (folder / TEMPORARY_LOCK).stat().st_uid == os.getuid() and not is_locked(folder / TEMPORARY_LOCK):
                delete_scratch(folder)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1, ensure_ascii=False) + "\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def read_note(path: Path) -> dict[str, Any]:
    """For a cache or a stamp, which can be worked out again: it is empty if the file is missing or damaged."""
    try:
        return dict(read_json(path))
    except (FileNotFoundError, ValueError, TypeError):
        return {}


def write_jsonl(path: Path, rows: Iterable[Any]) -> None:
    write_text(path, "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))


def read_jsonl(path: Path) -> list[Any]:
    # Split bytes: str.splitlines would also break at U+2028 inside a user's text.
    return [json.loads(line) for line in path.read_bytes().splitlines()]
