"""One thing that `forget` does, and what it asks of a family."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from cl_core.config.load import Project
from cl_core.deleting import delete_files
from cl_core.errors import UserError, unknown
from cl_core.report.scores.results import Row
from cl_core.store.records import Record
from cl_core.store.store import Store


@dataclass(frozen=True)
class Removal:
    path: Path
    what: str
    do: Callable[[], object]


def deletion(file: Path, what: str) -> Removal:
    return Removal(file, what, partial(delete_files, [file]))


class Forgetter:
    """Knows where a family keeps the examples of some of its tasks or classes."""

    what: ClassVar[str]
    """What `names` are, as the command's option calls them."""

    def __init__(self, project: Project, store: Store, records: Mapping[str, Record], names: Collection[str]) -> None:
        self.store, self.records, self.names = store, records, set(names)
        if (name := min(self.names - (known := self.known()), default=None)) is not None:
            raise UserError(f"{store.root}: {unknown(self.what, name, known)}")

    def known(self) -> set[str]:
        raise NotImplementedError

    def removals(self) -> Iterable[Removal]:
        """From finished steps, and from what planning has cached."""
        raise NotImplementedError

    def has_learned(self, tasks: Mapping[str, Any]) -> bool:
        """Whether a run with these `tasks` has met one of the names."""
        raise NotImplementedError

    def may_hold(self, file: Path) -> bool:
        """Of a file that a killed or damaged step has left."""
        raise NotImplementedError

    def remaining_rows(self, file: Path, rows: list[Row]) -> tuple[list[Row], str]:
        """Of a file in a run's folder, and what the others were."""
        raise NotImplementedError

    def remaining_view(self, view: dict[str, Any]) -> dict[str, Any]:
        """Of a run.json."""
        return view

    def may_be_logged_by(self, step: str) -> bool:
        return False

    def names_measures(self) -> bool:
        """Whether a plug-in has named a term or a measure after the data."""
        return False

    def remarks(self) -> list[str]:
        """For the user. They are worked out before anything is removed."""
        return []
