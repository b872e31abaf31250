"""The store: one folder per finished step, which appears whole or not at all."""

import re
import shutil
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock
from pydantic import ValidationError

from cl_core.deleting import delete_files, delete_if_empty, delete_scratch, files_named
from cl_core.files import file_digest, is_locked, size_of, sync, write_json
from cl_core.store.records import FORMAT, RECORD, Lost, Record, checked, read_record
from cl_core.store.steps import FILES, AnyStep, F, Ref, Step, kind_of, known_kinds

S = TypeVar("S", bound=AnyStep)
T = TypeVar("T")
STEP_ID = re.compile(r"\w+/[a-z0-9_-]+-[0-9a-f]{16}")
UNFINISHED_FILE = r"\.[0-9a-f]{32}\.tmp"
STEP_FILE = "|".join(
    [*map(re.escape, [RECORD, *FILES]), r"\d+(-whole|-aspects)?\.npy", r"stop\d+\.safetensors", UNFINISHED_FILE]
)
"""What a step's files are called, for one whose record cannot say."""


class Store:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._at_rest: dict[str, Record] | None = None

    @contextmanager
    def at_rest(self) -> Iterator[None]:
        """Look at each record's file only once, for work that asks many times and writes nothing."""
        self._at_rest = {}
        try:
            yield
        finally:
            self._at_rest = None

    def upgrade(self) -> None:
        """Called before anything is written. A store of an earlier format is then converted."""

    def folder(self, step_id: str) -> Path:
        return self.root / step_id

    def claims_folder(self, step_id: str) -> Path:
        return self.root / ".claims" / self.folder(step_id).relative_to(self.root)

    def file(self, step_id: str, name: str) -> Path:
        """Raises `Lost` unless the file has its recorded checksum."""
        return checked(self.folder(step_id), name)

    def record(self, step_id: str) -> Record:
        known = {} if self._at_rest is None else self._at_rest
        if step_id not in known:
            known[step_id] = read_record(self.folder(step_id))
        return known[step_id]

    def facts(self, step: Ref[Step[F]]) -> F:
        facts: F = self.record(step)["facts"]
        return facts

    def derived(self, step_id: str, name: str, work_out: Callable[[], T]) -> T:
        """A JSON value that follows from a step's files. The record has it where they had to go."""
        kept: dict[str, T] = self.record(step_id).get("derived", {})
        return kept[name] if name in kept else work_out()

    def step(self, step: Ref[S]) -> S:
        """A finished step's settings and parents."""
        record = self.record(step)
        try:
            return kind_of(record["kind"]).from_record(record["settings"], record["parents"])  # type: ignore[return-value]
        except ValidationError:
            raise Lost(self.folder(step) / RECORD, "is damaged") from None

    def lineage(self, steps: Iterable[str], first: Collection[str] = ()) -> dict[str, Record]:
        """The records of `steps` and of all that they rest on, parents first. It starts at the steps `first`."""
        records: dict[str, Record] = {}

        def visit(step: str) -> None:
            if step not in records and kind_of(step).is_reported:
                record = self.record(step)
                for parent in () if step in first else record["parents"].values():
                    if not record.get("saved") or self.is_finished(parent):
                        visit(parent)
                records[step] = record

        for step in steps:
            visit(step)
        return records

    def has(self, step: AnyStep) -> bool:
        # A download lives in the data folder, where the user may also put it by hand.
        return Path(step.target).exists() if step.target else self.is_whole(step.id)

    def is_finished(self, step_id: str) -> bool:
        """A step whose record cannot be read is not."""
        try:
            return bool(self.record(step_id))
        except Lost:
            return False

    def is_whole(self, step_id: str) -> bool:
        return self.is_finished(step_id) and not self.lost_files(step_id)

    def lost_files(self, step_id: str, among: Collection[str] | None = None) -> list[str]:
        """Those of a finished step's files that were pruned, deleted or cut short. Only sizes are compared."""
        record, kind = self.record(step_id), known_kinds().get(step_id.partition("/")[0])
        spare = set(kind.only_shown if kind else ()).intersection(record.get("forgotten", ()))
        sizes = {name: x for name, x in record["bytes"].items() if name not in spare and (not among or name in among)}
        return [name for name, size in sizes.items() if size_of(self.folder(step_id) / name) != size]

    def progress_folder(self, step_id: str) -> Path:
        return self.root / ".progress" / step_id

    def progress_files(self, step_id: str) -> list[Path]:
        return files_named(self.progress_folder(step_id), rf".*\.safetensors|{UNFINISHED_FILE}")

    def own_files(self, step_id: str, folder: Path | None = None) -> list[Path]:
        """Those in a step's folder that no user put there. The record comes first."""
        folder = folder or self.folder(step_id)
        recorded = self.record(step_id)["bytes"] if self.is_finished(step_id) else {}
        files = [folder / RECORD, *(folder / name for name in recorded), *files_named(folder, STEP_FILE)]
        return [file for file in dict.fromkeys(files) if file.exists()]

    def folders(self, kind: str = "[!.]*") -> list[str]:
        """Every step that has files, finished or damaged."""
        return [x for x in self._names(kind) if self.is_finished(x) or self.own_files(x)]

    def ids(self, kind: str = "[!.]*") -> list[str]:
        return list(filter(self.is_finished, self._names(kind)))

    def _names(self, kind: str) -> list[str]:
        return sorted(filter(STEP_ID.fullmatch, (f"{x.parent.name}/{x.name}" for x in self.root.glob(f"{kind}/*/"))))

    def is_being_made(self, step_id: str) -> bool:
        return is_locked(self.root / ".locks" / f"{step_id}.lock")

    def lock(self, step_id: str) -> FileLock:
        """Held while a step is made or removed, so that two workflows can share a store."""
        path = self.root / ".locks" / f"{step_id}.lock"
        path.parent.mkdir(parents=True, exist_ok=True)
        return FileLock(path)

    @contextmanager
    def draft(self, step_id: str) -> Iterator[Path]:
        """An empty folder to build a step in. The caller holds the step's lock."""
        folder = self.root / ".drafts" / step_id
        delete_scratch(folder)
        folder.mkdir(parents=True)
        try:
            yield folder
        finally:
            delete_scratch(folder)

    def publish(self, step_id: str, draft: Path, record: dict[str, Any]) -> None:
        """A `record` from another store may list files that did not come along."""
        files = sorted(draft.iterdir())
        contents: dict[str, dict[str, Any]] = {
            "bytes": record.get("bytes", {}) | {x.name: x.stat().st_size for x in files},
            "sha256": record.get("sha256", {}) | {x.name: file_digest(x) for x in files},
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
            self._move_aside(self.own_files(step_id))
            if final.exists():
                # It holds a user's files. The step is finished only once its record is there.
                for file in (*files, draft / RECORD):
                    file.replace(final / file.name)
            else:
                draft.rename(final)
        self._drop_progress(step_id)

    def _drop_progress(self, step_id: str) -> None:
        delete_files(self.progress_files(step_id), self.progress_folder(step_id).parent)

    def _restore(self, step_id: str, draft: Path, contents: dict[str, dict[str, Any]]) -> None:
        """Bring back the lost files and touch nothing else, since finished runs rest on this step."""
        record, lost = self.record(step_id), self.lost_files(step_id)
        if not set(lost).isdisjoint(together := record.get("cut_together", ())):
            lost, record = sorted({*lost, *together}), {**record, "cut_together": [], "scrubbed": []}
        remade = record.get("remade", {}) | {name: contents["sha256"][name] for name in lost}
        changes = {
            "bytes": record["bytes"] | {name: contents["bytes"][name] for name in lost},
            "remade": remade,
            "forgotten": [name for name in record.get("forgotten", ()) if name not in lost],
            "remade_differently": any(record["sha256"][name] != checksum for name, checksum in remade.items()),
        }
        # The record goes first. If the job dies after that, the files still count as lost.
        write_json(self.folder(step_id) / RECORD, {**record, **changes})
        for name in lost:
            (draft / name).replace(self.folder(step_id) / name)

    def forget(self, step_id: str, name: str) -> None:
        """Remove a file for good. Its step stays finished, and is made again only for a step that must read it."""
        with self.lock(step_id):
            record = self.record(step_id)
            delete_files([self.folder(step_id) / name])
            write_json(self.folder(step_id) / RECORD, {**record, "forgotten": [*record.get("forgotten", ()), name]})

    def amend(self, step_id: str, **changes: Any) -> None:
        with self.lock(step_id):
            write_json(self.folder(step_id) / RECORD, {**self.record(step_id), **changes})

    def redact(self, step_id: str, name: str, write: Callable[[Path], None], **changes: Any) -> None:
        """Replace a file by a part of itself. `write` may put those of further files beside it."""
        with self.lock(step_id), self.draft(step_id) as draft:
            record, folder = self.record(step_id), self.folder(step_id)
            write(draft / name)
            cut = {file.name: file for file in draft.iterdir()}
            changes["bytes"] = record["bytes"] | {x: file.stat().st_size for x, file in cut.items()}
            changes["sha256"] = record["sha256"] | {x: file_digest(file) for x, file in cut.items()}
            changes["remade"] = {other: x for other, x in record.get("remade", {}).items() if other not in cut}
            write_json(draft / RECORD, {**record, **changes})
            for file in self.own_files(step_id):
                if file.name in record["bytes"] and file.name not in cut:
                    shutil.copyfile(file, draft / file.name)
            for file in draft.iterdir():
                sync(file)
            # Both at once, or the record could describe a file that is not there.
            folder.rename(old := draft.with_name(f"{draft.name}.old"))
            draft.rename(folder)
            self._clear_former(old, step_id)

    def finish_redactions(self) -> None:
        """One that was killed between its two renames is undone."""
        for old in self.root.glob(".drafts/*/*.old"):
            with self.lock(step_id := f"{old.parent.name}/{old.stem}"):
                if old.exists() and self.folder(step_id).exists():
                    self._clear_former(old, step_id)
                elif old.exists():
                    old.rename(self.folder(step_id))

    def _clear_former(self, old: Path, step_id: str) -> None:
        own = self.own_files(step_id, old)
        for users in [x for x in old.iterdir() if x not in own]:
            users.rename(self.folder(step_id) / users.name)
        delete_files(own, old.parent)

    def set_aside(self, lost: Lost) -> None:
        """Move a damaged file out of its step, or a damaged record with all its step's files."""
        with self.lock(lost.step_id):
            try:
                # Another job may have mended it meanwhile.
                if lost.file.name != RECORD:
                    self.file(lost.step_id, lost.file.name)
                elif self.record(lost.step_id)["kind"] in known_kinds():
                    self.step(Ref(lost.step_id))
            except Lost as still:
                is_record = still.file.name == RECORD
                self._move_aside([x for x in self.own_files(lost.step_id) if is_record or x == still.file])

    def _move_aside(self, files: list[Path]) -> None:
        aside = self.root / ".damaged" / str(time.time_ns())
        for file in files:
            (place := aside / file.relative_to(self.root)).parent.mkdir(parents=True, exist_ok=True)
            file.rename(place)
            delete_if_empty(file.parent, file.parent.parent)

    def remove(self, step_id: str) -> None:
        with self.lock(step_id):
            delete_files(self.own_files(step_id), self.folder(step_id).parent)
            self._drop_progress(step_id)
