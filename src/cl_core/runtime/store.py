"""The store: one folder per finished step, which appears whole or not at all."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from cl_core.errors import UserError
from cl_core.runtime.files import file_digest, read_json, sync, write_json
from cl_core.runtime.steps import Step

FORMAT = 1
RECORD = "step.json"
WEIGHTS = "weights.safetensors"
PROTOTYPES = "prototypes.safetensors"
FEATURES = "features.safetensors"
PREDICTIONS = "predictions.jsonl"


class Store:
    def __init__(self, root: Path) -> None:
        self.root = root

    def folder(self, step_id: str) -> Path:
        return self.root / step_id

    def has(self, step: Step) -> bool:
        # A download lives in the data folder, where the user may also put it by hand.
        target = step.context.get("target")
        return Path(target).exists() if target else self.is_whole(step.id)

    def is_finished(self, step_id: str) -> bool:
        return (self.folder(step_id) / RECORD).exists()

    def is_whole(self, step_id: str) -> bool:
        return self.is_finished(step_id) and not self.lost_files(step_id)

    def lost_files(self, step_id: str) -> list[str]:
        """Those of a finished step's files that were pruned, deleted or cut short."""
        files = {name: (self.folder(step_id) / name, size) for name, size in self.record(step_id)["bytes"].items()}
        return [name for name, (file, size) in files.items() if not file.exists() or file.stat().st_size != size]

    def progress_folder(self, step_id: str) -> Path:
        return self.root / ".progress" / step_id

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
        files = sorted(draft.iterdir())
        contents: dict[str, dict[str, Any]] = {
            "bytes": {x.name: x.stat().st_size for x in files},
            "sha256": {x.name: file_digest(x) for x in files},
        }
        final = self.folder(step_id)
        for file in files:
            sync(file)
        if self.is_finished(step_id):
            self._restore(step_id, draft, contents)
        else:
            write_json(draft / RECORD, {"format": FORMAT} | record | contents)
            sync(draft / RECORD)
            final.parent.mkdir(parents=True, exist_ok=True)
            shutil.rmtree(final, ignore_errors=True)
            draft.rename(final)
        shutil.rmtree(self.progress_folder(step_id), ignore_errors=True)

    def _restore(self, step_id: str, draft: Path, contents: dict[str, dict[str, Any]]) -> None:
        """Bring back the lost files and touch nothing else, since finished runs rest on this step."""
        record = self.record(step_id)
        for name in self.lost_files(step_id):
            (draft / name).replace(self.folder(step_id) / name)
            # A GPU, or another CPU, may round differently the second time.
            record["remade_differently"] = contents["sha256"][name] != record["sha256"][name]
            record["bytes"][name] = contents["bytes"][name]
        write_json(self.folder(step_id) / RECORD, record)

    def remove(self, step_id: str) -> None:
        with self.lock(step_id):
            (self.folder(step_id) / RECORD).unlink(missing_ok=True)
            for folder in (self.folder(step_id), self.progress_folder(step_id)):
                shutil.rmtree(folder, ignore_errors=True)


def read_record(folder: Path) -> dict[str, Any]:
    try:
        record: dict[str, Any] = read_json(folder / RECORD)
    except ValueError:
        raise UserError(f"{folder / RECORD} is damaged. Delete its folder, and the step is made again.") from None
    check_format(folder, record["format"])
    return record


def check_format(path: Path, found: int) -> None:
    if found > FORMAT:
        raise UserError(f"{path} has format {found}, and this cl-core reads up to {FORMAT}. Upgrade it.")
