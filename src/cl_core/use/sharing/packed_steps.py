"""Writes a study's steps into a pack: their records, and the predictions that repeat no training data."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from cl_core.files import file_digest, read_jsonl, write_json, write_jsonl
from cl_core.store.records import RECORD, checksums, kept_files
from cl_core.store.scratch import ScratchStore
from cl_core.store.steps import PREDICTIONS
from cl_core.store.store import Store
from cl_core.use.records import RecordFilter
from cl_core.use.sharing import contents
from cl_core.use.sharing.redaction import Redaction

T = TypeVar("T")


class NotingStore(ScratchStore):
    """Notes what a report works out from files that will stay behind."""

    def __init__(self, real: Store) -> None:
        super().__init__(real.root, real)
        self.noted: dict[str, dict[str, Any]] = {}

    def derived(self, step_id: str, name: str, work_out: Callable[[], T]) -> T:
        value = self.noted.setdefault(step_id, {})[name] = super().derived(step_id, name, work_out)
        return value


def write_step(store: NotingStore, step: str, told: RecordFilter, redaction: Redaction, folder: Path) -> int:
    """Returns how many predictions were left out."""
    record, noted = store.record(step), store.noted.get(step, {})
    derived = {name: x for name, x in noted.items() if name.split()[0] in contents.DERIVED}
    files = sorted(kept_files(record).intersection(contents.STEP_FILES))
    withheld = 0
    for name in files:
        is_filtered = name == PREDICTIONS
        rows, kept = told.predictions(step) if is_filtered else (read_jsonl(store.file(step, name)), {})
        derived |= kept
        withheld += sum(row["prediction"] is None for row in rows)
        write_jsonl(folder / name, ({key: x for key, x in row.items() if key in contents.COLUMNS} for row in rows))
    own: dict[str, Any] = {
        "keep": record["keep"],
        "bytes": record["bytes"] | {name: (folder / name).stat().st_size for name in files},
        "sha256": checksums(record) | {name: file_digest(folder / name) for name in files},
        "packed": record.get("packed", checksums(record)),
        "forgotten": sorted(record["bytes"].keys() - files),
        "derived": derived,
    }
    own |= {name: x for name, x in record.items() if name in ("remade_differently", "kept_scores")}
    write_json(folder / RECORD, redaction.of_value(told.shared(step) | own))
    return withheld
