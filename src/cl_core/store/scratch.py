"""A temporary store in front of a real one, for work that must change nothing."""

from collections.abc import Collection
from pathlib import Path

from cl_core.store.store import Store


class ScratchStore(Store):
    """It holds only the steps `own`, and reads all others from the real store."""

    def __init__(self, root: Path, real: Store, own: Collection[str] = ()) -> None:
        super().__init__(root)
        self.real, self.own = real, own

    def folder(self, step_id: str) -> Path:
        return super().folder(step_id) if step_id in self.own else self.real.folder(step_id)
