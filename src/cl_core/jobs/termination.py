"""Gives training the time to save when a scheduler ends its job."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from cl_core.errors import GraphMismatch, UserError


@contextmanager
def deferring_termination() -> Iterator[threading.Event]:
    """Inside the block SIGTERM only sets the event, which gives training the time to save."""
    asked = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield asked
        return
    previous = signal.signal(signal.SIGTERM, lambda number, frame: asked.set())
    try:
        yield asked
    except GraphMismatch as rejection:
        if not asked.is_set():
            raise
        raise UserError(
            f"the job stopped without saving its progress, since {rejection}. Run the same command again to resume."
        ) from None
    finally:
        signal.signal(signal.SIGTERM, previous)
