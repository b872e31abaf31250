"""A job's log, how its errors reach the terminal, and its pulse: where it is now, for the live view."""

import json
import os
import re
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout, suppress
from pathlib import Path

from cl_core.errors import UserError
from cl_core.files import read_note

Say = Callable[[str], None]
QUIET = "CL_CORE_QUIET"
"""Set while the live view shows what jobs do, so that they keep off the terminal."""
SECONDS_BETWEEN_PULSES = 1


class Pulse:
    """A job has a process to itself, and so one of these."""

    file: Path | None = None
    last = 0.0

    @classmethod
    def beat(cls, values: dict[str, str]) -> None:
        if cls.file and time.monotonic() - cls.last >= SECONDS_BETWEEN_PULSES:
            cls.last = time.monotonic()
            with suppress(OSError):
                cls.file.write_text(json.dumps(values), encoding="utf-8")


def pulse_file(work: Path, job: str) -> Path:
    return work / "specs" / f"{job}.now"


def read_pulse(work: Path, job: str) -> dict[str, str]:
    return read_note(pulse_file(work, job))


def messages(log: Path) -> list[str]:
    """What the job said, without the output of libraries. Further lines of a message are indented."""
    text = log.read_text(encoding="utf-8", errors="replace") if log.is_file() else ""
    return [x.replace("\n\t", "\n") for x in re.findall(r"^\d\d:\d\d:\d\d (.*(?:\n\t.*)*)", text, re.MULTILINE)]


def _stamped(message: str) -> str:
    return time.strftime("%H:%M:%S ") + message.replace("\n", "\n\t") + "\n"


def logged(log: Path, name: str, work: Callable[[Say], None]) -> int:
    """Run `work` with all output in `log`, and what it says also on the terminal. Return an exit status."""
    terminal = None if os.environ.get(QUIET) else sys.stderr
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("w", encoding="utf-8", buffering=1) as file, redirect_stdout(file), redirect_stderr(file):

        def say(message: str) -> None:
            file.write(_stamped(message))
            if terminal:
                terminal.write(f"[{name}] {message}\n")
                terminal.flush()

        try:
            work(say)
        except UserError as error:
            say(f"error: {error}")
            return 1
        except Exception as error:
            traceback.print_exc()
            say(f"error: {type(error).__name__}: {error} (traceback in {log})")
            return 1
    return 0
