"""Leases a card to a job. Snakemake's `gpu` resource only counts jobs, and assigns no device."""

import os
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout


def visible_cards() -> list[str]:
    """The UUIDs of the cards that torch can use, in its order. A scheduler's device list is obeyed, never edited."""
    import torch

    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    return [str(torch.cuda.get_device_properties(index).uuid) for index in range(count)]


@contextmanager
def lease_card(
    cards: Sequence[str], jobs_per_card: int, say: Callable[[str], None], folder: Path | None = None
) -> Iterator[int]:
    """Wait for a slot on one of `cards`, and yield the card's index. The system frees a killed job's slot."""
    folder = folder or Path(tempfile.gettempdir()) / f"cl-core-cards-{os.getuid()}"
    folder.mkdir(exist_ok=True)
    waiting = False
    while True:
        # Every card gets one job before any gets a second.
        for slot in range(jobs_per_card):
            for index, card in enumerate(cards):
                lock = FileLock(folder / f"{card}-{slot}.lock")
                try:
                    lock.acquire(timeout=0)
                except Timeout:
                    continue
                try:
                    yield index
                finally:
                    lock.release()
                return
        if not waiting:
            say("waiting for a free GPU")
            waiting = True
        time.sleep(0.2)
