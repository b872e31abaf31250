"""Clears Snakemake's lock on the working directory after a crash, but only if its owner is provably dead.

Every workflow holds a file lock, which the system releases however the process ends. A lock that another host may
hold proves nothing here, so that host's files keep Snakemake's lock in place.
"""

import atexit
import os
import socket
import sys
from pathlib import Path

from filelock import FileLock

from cl_core.deleting import delete_files
from cl_core.files import clear_abandoned_folders, is_locked


def clear_dead_lock(state: Path) -> None:
    """`state` is the .snakemake folder. This process becomes an owner too."""
    clear_abandoned_folders()
    owners = state / "cl-core-owners"
    owners.mkdir(parents=True, exist_ok=True)
    with FileLock(state / "cl-core-owners.lock"):
        others = list(owners.glob("*.owner"))
        if others and all(map(_is_dead, others)):
            if any((state / "locks").glob("*")):
                print("The previous workflow was killed. Clearing its lock and continuing.", file=sys.stderr)
            delete_files([*(state / "locks").glob("*.lock"), *others])
        own = owners / f"{socket.gethostname()}@{os.getpid()}.owner"
        own.touch()
        lock = FileLock(own.with_suffix(".lock"))
        lock.acquire()

    @atexit.register
    def leave() -> None:
        delete_files([own])
        lock.release()
        delete_files([Path(lock.lock_file)])


def _is_dead(owner: Path) -> bool:
    return owner.name.rpartition("@")[0] == socket.gethostname() and not is_locked(owner.with_suffix(".lock"))
