"""One thing that `forget` does."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from cl_core.deleting import delete_files


@dataclass(frozen=True)
class Removal:
    path: Path
    what: str
    do: Callable[[], object]


def deletion(file: Path, what: str) -> Removal:
    return Removal(file, what, partial(delete_files, [file]))
