"""Tells the live view where a job is now."""

import json
import time
from contextlib import suppress
from pathlib import Path

from cl_core.files import read_note

QUIET = "CL_CORE_QUIET"
"""Set while the live view shows what jobs do, so that they keep off the terminal."""
SECONDS_BETWEEN_BEATS = 1


class Heartbeat:
    """A job has a process to itself, and so one of these."""

    file: Path | None = None
    last = 0.0

    @classmethod
    def beat(cls, values: dict[str, str]) -> None:
        if cls.file and time.monotonic() - cls.last >= SECONDS_BETWEEN_BEATS:
            cls.last = time.monotonic()
            with suppress(OSError):
                cls.file.write_text(json.dumps(values), encoding="utf-8")


def heartbeat_file(work: Path, job: str) -> Path:
    return work / "specs" / f"{job}.now"


def read_heartbeat(work: Path, job: str) -> dict[str, str]:
    return read_note(heartbeat_file(work, job))
