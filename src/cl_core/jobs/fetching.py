"""Fetches one file over HTTP, going on from where an earlier attempt broke off."""

import fcntl
import time
from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path
from typing import BinaryIO

import requests
import urllib3

from cl_core.deleting import delete_files
from cl_core.errors import UserError

ATTEMPTS_WITHOUT_PROGRESS = 3
SECONDS_BETWEEN_ATTEMPTS = 2
TIMEOUT_SECONDS = 60
CHUNK_BYTES = 1 << 16

Progress = Callable[[int, int | None], None]
"""Takes the bytes that are here, and those of the whole file if the server says."""


def fetch(url: str, target: Path, is_right: Callable[[Path], bool], progress: Progress) -> None:
    """`target` appears only once it is whole and right. Until then its bytes wait in a hidden file beside it."""
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{target.name}.part")
    with partial.open("ab", buffering=0) as file:
        # Studies with different stores may share a data folder.
        fcntl.flock(file, fcntl.LOCK_EX)
        if target.exists():
            return delete_files([partial])
        failures, most, cause = 0, partial.stat().st_size, ""
        while failures < ATTEMPTS_WITHOUT_PROGRESS:
            time.sleep(SECONDS_BETWEEN_ATTEMPTS * failures)
            try:
                _append(url, file, progress)
            except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
                cause = f"{type(error).__name__}: {error!s:.200}"
            else:
                if is_right(partial):
                    partial.replace(target)
                    return None
                cause = "its checksum is wrong"
                file.truncate(0)
            size = partial.stat().st_size
            failures, most = 0 if size > most else failures + 1, max(most, size)
    kept = f"Run the same command again to resume after the {size:,} bytes that are here. " if size else ""
    raise UserError(
        f"could not download {url} ({cause}). {kept}Name a mirror under `downloads`, or get the file another way "
        f"and put it at {target}"
    )


def _append(url: str, file: BinaryIO, progress: Progress) -> None:
    done = file.seek(0, 2)
    # A range counts the bytes as they are sent, so the server must not compress them.
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={done}-"} if done else {})
    with requests.get(url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as reply:
        if reply.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return
        reply.raise_for_status()
        if reply.status_code != HTTPStatus.PARTIAL_CONTENT:
            done = file.truncate(0)
        whole = done + reply.raw.length_remaining if reply.raw.length_remaining else None
        while chunk := reply.raw.read1(CHUNK_BYTES, decode_content=False):
            done += file.write(chunk)
            progress(done, whole)
