"""The store: one folder per finished step, which appears whole or not at all."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from cl_core.errors import UserError
from cl_core.runtime.files import read_json, write_json
from cl_core.runtime.steps import Step

FORMAT = 1
RECORD = "step.json"


class Store:
    def __init__(self, root: Path) -> None:
        self.root = root

    def folder(self, step_id: str) -> Path:
        return self.root / step_id

    def has(self, step: Step) -> bool:
        # A download lives in the data folder, where the user may also put it by hand.
        target = step.context.get("target")
        return Path(target).exists() if target else (self.folder(step.id) / RECORD).exists()

    def ids(self) -> list[str]:
        return sorted(str(file.parent.relative_to(self.root)) for file in self.root.glob(f"[!.]*/*/{RECORD}"))

    def record(self, step_id: str) -> dict[str, Any]:
        return read_record(self.folder(step_id))

    def lock(self, step_id: str) -> FileLock:
        """Held while a step is made or removed, so that two workflows can share a store."""
        path = self.root / ".locks" / f"{step_id}.lock"
        path.parent.mkdir(parents=True, exist_ok=True)
        return FileLock(path)

    @contextmanager
    def draft(self, step_id: str) -> Iterator[Path]:
        """An empty folder to build a step in. The caller holds the step's lock."""
        folder = self.root / ".drafts" / step_id
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def publish(self, step_id: str, draft: Path, record: dict[str, Any]) -> None:
        write_json(draft / RECORD, {"format": FORMAT} | record)
        final = self.folder(step_id)
        final.parent.mkdir(parents=True, exist_ok=True)
        shutil.rmtree(final, ignore_errors=True)
        draft.rename(final)

    def remove(self, step_id: str) -> None:
        with self.lock(step_id):
            (self.folder(step_id) / RECORD).unlink(missing_ok=True)
            shutil.rmtree(self.folder(step_id), ignore_errors=True)


def read_record(folder: Path) -> dict[str, Any]:
    try:
        record: dict[str, Any] = read_json(folder / RECORD)
    except ValueError:
        raise UserError(f"{folder / RECORD} is damaged. Delete its folder, and the step is made again.") from None
    if record["format"] > FORMAT:
        raise UserError(f"{folder} has format {record['format']}, and this cl-core reads up to {FORMAT}. Upgrade it.")
    return record
