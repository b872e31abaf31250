"""What planning once read from users' files, so that a study still plans after they are gone. It holds only digests."""

from typing import Any

from cl_core.files import digest, read_note, write_json
from cl_core.store.store import Store


class KnownInputs:
    def __init__(self, store: Store) -> None:
        self._folder = store.root / ".inputs"
        self._unwritten: dict[str, dict[str, Any]] = {}

    def recall(self, identity: object) -> dict[str, Any]:
        name = digest(identity)[:32]
        return self._unwritten.get(name) or read_note(self._folder / f"{name}.json")

    def remember(self, identity: object, values: dict[str, Any]) -> None:
        if not values.items() <= (known := self.recall(identity)).items():
            self._unwritten[digest(identity)[:32]] = known | values

    def write(self) -> None:
        """Not before the first job, since a dry run writes nothing."""
        for name, values in self._unwritten.items():
            write_json(self._folder / f"{name}.json", values)
        self._unwritten.clear()
