"""A job's log, and how its errors reach the terminal."""

import sys
import time
import traceback
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

from cl_core.errors import UserError

Say = Callable[[str], None]


def logged(log: Path, name: str, work: Callable[[Say], None]) -> int:
    """Run `work` with all output in `log`, and what it says also on the terminal. Return an exit status."""
    terminal = sys.stderr
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("w", encoding="utf-8", buffering=1) as file, redirect_stdout(file), redirect_stderr(file):

        def say(message: str) -> None:
            file.write(f"{time.strftime('%H:%M:%S')} {message}\n")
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
