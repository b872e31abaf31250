"""A saved state: the last steps of a run, in a folder of their own, with the run's settings and scores."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field

from cl_core.bundle import COMMAND
from cl_core.errors import UserError
from cl_core.files import digest, file_digest, is_inner_path, read_json, write_json
from cl_core.store.foreign import foreign_classes
from cl_core.store.records import FORMAT, RECORD, Lost, check_format, checksums
from cl_core.store.retention import FINAL, claim
from cl_core.store.steps import MEMORY, Ref
from cl_core.store.store import Store

STATE = "state.json"
STEPS = "steps"
BACKBONE = "backbone"
StepId = Annotated[str, Field(pattern=r"^\w+/[\w-]+$")]


class History(BaseModel):
    """What a run has been through. It holds scores and names, and no example."""

    tasks: dict[str, Any] = {}
    """In the order learned. Text: the name of each task's metric. Vision: its classes."""
    scores: list[dict[str, Any]] = []
    """As the rows of scores.csv."""
    metric_code: dict[str, str] = {}
    """By task, the fingerprint of the user's own metric that gave them."""
    single_task: dict[str, float] = {}
    train_seconds: float = 0
    critical_path_seconds: float = 0
    train_flop: int | None = None
    replay_failed: int = 0
    labels: dict[str, list[str]] = {}
    """Of the text tasks whose answers are labels."""
    answers: dict[str, str] = {}
    """Of the text tasks that say whether theirs are `labels` or `text`."""
    columns: dict[str, dict[str, list[str]]] = {}


class SavedRun(BaseModel):
    format: int = FORMAT
    family: str
    method: str
    seed: int
    settings: dict[str, Any]
    history: History
    needs_old_data: bool
    model: StepId
    prototypes: StepId | None
    classifier: StepId | None = None
    evaluation: StepId
    """These four are ids of steps in the folder. Of the last, only the record is there."""
    files: dict[str, str] = {}
    """The SHA-256 of every other file."""

    def write(self, folder: Path) -> None:
        files = {str(x.relative_to(folder)): file_digest(x) for x in sorted(folder.rglob("*")) if x.is_file()}
        content = self.model_dump() | {"files": files}
        write_json(folder / STATE, content | {"sha256": digest(content)})


def checked_state(folder: Path) -> dict[str, Any]:
    """What its state.json holds, once every file has been checked."""
    if not (file := folder / STATE).is_file():
        raise UserError(f"{folder} is not a saved state. Write one with `{COMMAND} save RUN {folder}`.")
    try:
        content: dict[str, Any] = read_json(file)
        check_format(file, max(FORMAT, content["format"]))
        if content.pop("sha256") != digest(content) or not all(map(is_inner_path, content["files"].keys())):
            raise ValueError
    except (ValueError, KeyError, TypeError, AttributeError):
        raise UserError(f"{file} is damaged. Copy the folder again, or save the run again.") from None
    for name, checksum in content["files"].items():
        if not (folder / name).is_file() or file_digest(folder / name) != checksum:
            raise UserError(f"{folder / name} is missing or damaged. Copy the folder again, or save the run again.")
    return content


@dataclass(frozen=True)
class SavedState:
    folder: Path
    state: SavedRun
    store: Store

    @property
    def steps(self) -> list[str]:
        """Those that a further task reads."""
        frozen = self.store.record(self.state.model)["facts"].get("frozen_in")
        return list(filter(None, [frozen, self.state.model, self.state.prototypes, self.state.classifier]))

    @property
    def backbone(self) -> Path | None:
        return self.folder / BACKBONE if any(name.startswith(f"{BACKBONE}/") for name in self.state.files) else None

    def check(self) -> None:
        """It may be a stranger's, so it may name no file outside its folder, and no code but a method's."""
        again = "Save the run again."
        try:
            for step in (*self.steps, self.state.evaluation):
                if name := next(foreign_classes(self.store.step(Ref(step))), None):
                    raise UserError(f"{self.folder} is not a valid saved state: {name!r} is no method's class. {again}")
                for file in self.store.record(step)["bytes"]:
                    self.store.file(step, file)
        except Lost as lost:
            raise UserError(
                f"{lost.file} is missing or damaged. Copy the folder again, or save the run again."
            ) from None

    def check_fits(self, store: Store) -> None:
        """A step has one copy in a store, and further steps are keyed by its name."""
        for step in filter(store.is_finished, self.steps):
            records = self.store.record(step), store.record(step)
            # Either may lack what was forgotten or not saved. The store's copy then stays as it is.
            cut = {name for x in records if x.get("scrubbed") for name in (MEMORY, *x.get("cut_together", ()))}
            saved, own = map(checksums, records)
            own = {name: x for name, x in own.items() if name not in cut.difference(store.lost_files(step))}
            if any(own.get(name, checksum) != checksum for name, checksum in saved.items()):
                raise UserError(
                    f"{store.root} and {self.folder} hold different results for {step}, which can happen when a GPU "
                    "computes a step twice. Continue in a new `output`."
                )

    def copy_into(self, store: Store) -> None:
        claim(store, self.state.model, FINAL)
        for step in self.steps:
            record = self.store.record(step)
            with store.lock(step), store.draft(step) as draft:
                lost = [name for name in record["bytes"] if not _is_sound(store, step, name)]
                for name in lost:
                    shutil.copyfile(self.store.file(step, name), draft / name)
                if not store.is_finished(step):
                    store.publish(step, draft, dict(record))
                    continue
                for name in lost:
                    (draft / name).replace(store.folder(step) / name)


def copy_step(store: Store, step: str, target: Store, names: tuple[str, ...], record: dict[str, Any]) -> None:
    """With only the files `names`. `record` is what may be told of the step."""
    (folder := target.folder(step)).mkdir(parents=True)
    present = (name for name in names if name in store.record(step)["bytes"])
    files = [Path(shutil.copyfile(store.file(step, name), folder / name)) for name in present]
    contents = {"bytes": {x.name: x.stat().st_size for x in files}, "sha256": {x.name: file_digest(x) for x in files}}
    write_json(folder / RECORD, record | contents | {"keep": None, "saved": True})


def _is_sound(store: Store, step: str, name: str) -> bool:
    try:
        return bool(store.file(step, name))
    except Lost:
        return False
