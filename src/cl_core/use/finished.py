"""Finds the steps behind a finished run, from its folder under <output>/runs or from its saved state."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import yaml

from cl_core import migrate
from cl_core.config.code import make_importable, source_of
from cl_core.config.families import family_of
from cl_core.errors import UnknownColumn, UserError
from cl_core.files import read_json
from cl_core.store.records import FORMAT, check_format
from cl_core.store.saved import STATE, History
from cl_core.store.steps import WEIGHTS, AnyStep, Ref, kind_of
from cl_core.store.store import Store

T = TypeVar("T")


class FinishedRun:
    def __init__(self, folder: Path, store: Path | None, step: int | None = None) -> None:
        """With `step`, it is the run as it stood after so many tasks."""
        self.folder, self.output = folder, folder.resolve().joinpath(*[".."] * 5).resolve()
        self.view: dict[str, Any]
        self.saved = migrate.open_state(folder) if (folder / STATE).exists() else None
        self.store, self.view = (
            (self.saved.store, {"steps": [self.saved.state.evaluation]}) if self.saved else self._find(store)
        )
        self.last_evaluation = _last_evaluation(self.view)
        self.evaluation = self.last_evaluation if step is None else self._evaluation_after(step)
        """Its parents are all that predicting needs."""
        self.family = family_of(kind_of(self.evaluation).__module__)

    @cached_property
    def model(self) -> str:
        """The id of the step that trained it last."""
        return next(x for x in self.store.record(self.evaluation)["parents"].values() if kind_of(x).trains)

    def _evaluation_after(self, step: int) -> str:
        evaluations = _evaluations(self.view)
        numbers = sorted({row["step"] for row in self.history.scores})[-len(evaluations) :]
        if isinstance(step, bool) or step not in numbers:
            listed = ", ".join(map(str, numbers))
            raise UserError(f"{self.folder} has no model after task {step!r}. Set `step` to one of: {listed}.")
        found = evaluations[numbers.index(step)]
        for parent in filter(self.store.is_finished, self.store.record(found)["parents"].values()):
            if (file := kind_of(parent).prunable) and self.store.lost_files(parent, [file]) and step != numbers[-1]:
                raise UserError(
                    f"the checkpoint of {self.folder} after task {step} is gone. To keep each task's, set "
                    "`keep_checkpoints: all` and run the study in a new `output`."
                )
        return found

    def _find(self, given: Path | None) -> tuple[Store, dict[str, Any]]:
        """The output folder may have moved, with its store or without."""
        view = _read_view(self.folder)
        places = [given] if given else [self.output / "store", Path(view.get("store", self.output / "store"))]
        for store in map(migrate.open_store, places):
            current = migrate.current_view(view, store)
            if store.folder(_last_evaluation(current)).exists():
                return store, current
        raise UserError(f"the steps of {self.folder} are not in {places[-1]}. Say where they are with --store.")

    def import_parts(self, *steps: Ref[AnyStep], planned: AnyStep | None = None) -> None:
        """Make the plug-ins of these steps importable."""
        for step in steps:
            if "packed" in self.store.record(step) and self.store.lost_files(step, [WEIGHTS]):
                raise UserError(
                    f"{self.folder} came from a pack, which holds no weights. Merge its author's whole store, or "
                    "train it in a new `output`."
                )
            make_importable(*self.store.record(step).get("import_paths", ()))
            for part in (x for x in (planned or self.store.step(step)).parts if x.code):
                name = part.class_path
                if source_of(name.rpartition(".")[0]) is None:
                    raise UserError(f"{self.folder} needs {name}. Install its package, or put it on PYTHONPATH.")
                if part.is_edited:
                    raise UserError(
                        f"the code of {name} has changed since it trained {self.folder}, so it may predict wrongly. "
                        "Go back to that code, or run the study again."
                    )

    @cached_property
    def history(self) -> History:
        return self.saved.state.history if self.saved else History.model_validate(self.view.get("history", {}))

    def with_columns(self, task: str | None, read: Callable[[list[str], list[str]], T]) -> T:
        """Read a table's inputs and answers from `input` and `target`, or else from the columns of the run's tasks."""
        own = self.history.columns
        known = [own[task]] if task and task in own else list(reversed(own.values()))
        distinct = [x for at, x in enumerate(known) if x not in known[:at]]
        *others, last = [{"input": ["input"], "target": ["target"]}, *distinct, *known[:1]]
        for columns in others:
            with suppress(UnknownColumn):
                return read(columns["input"], columns["target"])
        return read(last["input"], last["target"])

    def setting(self, name: str) -> Any:
        """As the user gave it. A step's record holds a local backbone only as a checksum."""
        return self.described()["settings"][name]

    def described(self) -> dict[str, Any]:
        """The run's method, seed and settings."""
        if self.saved:
            return self.saved.state.model_dump()
        return dict(yaml.safe_load((self.folder / "settings.yaml").read_bytes()))


def _read_view(folder: Path) -> dict[str, Any]:
    file = folder / "run.json"
    if not file.is_file():
        below = sorted(str(x.parent) for depth in range(1, 6) for x in folder.glob("*/" * depth + "run.json"))
        hint = f"one of: {', '.join(below[:20])}" if below else "a folder such as results/runs/STUDY/ORDER/METHOD/seed0"
        raise UserError(f"{folder} is not a finished run. Choose {hint}.")
    try:
        view: dict[str, Any] = read_json(file)
        check_format(file, max(FORMAT, view["format"]))
        _last_evaluation(view)
    except (ValueError, KeyError, TypeError, IndexError):
        raise UserError(f"{file} is damaged. Run the study again, which writes it anew.") from None
    return view


def _evaluations(view: dict[str, Any]) -> list[str]:
    return [step for step in view["steps"] if step.startswith("evaluate_")]


def _last_evaluation(view: dict[str, Any]) -> str:
    return _evaluations(view)[-1]
