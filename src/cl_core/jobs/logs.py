"""A job's log, and how its errors reach the terminal."""

import io
import json
import os
import re
import shlex
import sys
import time
import traceback
from bdb import BdbQuit
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path

from cl_core.bundle import COMMAND
from cl_core.errors import UserError
from cl_core.jobs.blame import plugins_place
from cl_core.jobs.heartbeat import QUIET

Say = Callable[[str], None]
NO_TERMINAL = "a breakpoint needs a terminal, and a job has none. Use `debug`, or take the breakpoint out."


def messages(log: Path) -> list[str]:
    """What the job said, without the output of libraries. Further lines of a message are indented."""
    text = log.read_text(encoding="utf-8", errors="replace") if log.is_file() else ""
    return [x.replace("\n\t", "\n") for x in re.findall(r"^\d\d:\d\d:\d\d (.*(?:\n\t.*)*)", text, re.MULTILINE)]


def _stamped(message: str) -> str:
    return time.strftime("%H:%M:%S ") + message.replace("\n", "\n\t") + "\n"


def debug_command(output: Path, step_id: str) -> str:
    elsewhere = ["--config", f"output={json.dumps(str(output), ensure_ascii=False)}"] * (output != Path("results"))
    return f"{COMMAND} {shlex.join(['debug', step_id, *elsewhere])}"


@contextmanager
def without_a_terminal() -> Iterator[None]:
    """Whatever waited for a key would wait unseen, and for ever."""

    def refuse(*arguments: object, **options: object) -> None:
        raise UserError(NO_TERMINAL)

    usual, sys.stdin, sys.breakpointhook = (sys.stdin, sys.breakpointhook), io.StringIO(), refuse
    try:
        yield
    finally:
        sys.stdin, sys.breakpointhook = usual


def cause_of(error: Exception, log: str) -> str:
    """It prints the traceback of an error that cl-core did not expect."""
    cause = NO_TERMINAL if isinstance(error, BdbQuit) else str(error)
    if not isinstance(error, UserError | BdbQuit):
        traceback.print_exception(error)
        cause = f"{type(error).__name__}: {error} (traceback in {log})"
    return "\n".join(filter(None, [cause, plugins_place(error)]))


def logged(log: Path, name: str, work: Callable[[Say], None], debugging: str = "", appends: bool = False) -> int:
    """Run `work` with all output in `log`, and what it says also on the terminal. Return an exit status.

    `debugging` is the command to show after a failure.
    """
    terminal = None if os.environ.get(QUIET) else sys.stderr
    log.parent.mkdir(parents=True, exist_ok=True)
    if not appends:
        log.write_bytes(b"")
    with log.open("a", encoding="utf-8", buffering=1) as file, redirect_stdout(file), redirect_stderr(file):

        def say(message: str) -> None:
            file.write(_stamped(message))
            if terminal:
                terminal.write(f"[{name}] {message}\n")
                terminal.flush()

        try:
            with without_a_terminal():
                work(say)
        except Exception as error:
            say(f"error: {cause_of(error, str(log))}")
            for place in filter(None, [file, terminal]) if debugging else ():
                print(f"To debug it: {debugging}", file=place, flush=True)
            return 1
    return 0
