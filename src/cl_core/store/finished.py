"""Finds the steps behind a finished run, from its folder under <output>/runs or from its saved state."""

from pathlib import Path
from typing import Any

import yaml

from cl_core.config.code import make_importable, source_of
from cl_core.errors import UserError
from cl_core.files import read_json
from cl_core.store.records import check_format
from cl_core.store.saved import STATE, SavedState
from cl_core.store.steps import AnyStep, Ref
from cl_core.store.store import Store


class FinishedRun:
    def __init__(self, folder: Path, store: Path | None) -> None:
        self.folder, self.output = folder, folder.resolve().joinpath(*[".."] * 5).resolve()
        self.saved = SavedState(folder) if (folder / STATE).exists() else None
        self.view: dict[str, Any] = {"steps": [self.saved.state.evaluation]} if self.saved else _read_view(folder)
        view, store = self.view, self.saved.store.root if self.saved else store
        last = [step for step in view["steps"] if step.startswith("evaluate_")][-1]
        # The output folder may have moved, with its store or without.
        places = [store] if store else [self.output / "store", *([Path(view["store"])] if "store" in view else [])]
        found = next((Store(place) for place in places if Store(place).folder(last).exists()), None)
        if found is None:
            raise UserError(f"the steps of {folder} are not in {places[-1]}. Say where they are with --store.")
        self.store = found
        self.evaluation = last
        """The id of the last evaluation. Its parents are all that predicting needs."""
        self.is_text = last.startswith("evaluate_text/")

    def import_parts(self, *steps: Ref[AnyStep], planned: AnyStep | None = None) -> None:
        """Make the plug-ins of these steps importable."""
        for step in steps:
            make_importable(*self.store.record(step).get("import_paths", ()))
            for part in (planned or self.store.step(step)).parts:
                name = part.class_path
                if source_of(name.rpartition(".")[0]) is None:
                    raise UserError(f"{self.folder} needs {name}. Install its package, or put it on PYTHONPATH.")
                if part.is_edited:
                    raise UserError(
                        f"the code of {name} has changed since it trained {self.folder}, so it may predict wrongly. "
                        "Go back to that code, or run the study again."
                    )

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
        check_format(file, view["format"])
        next(step for step in view["steps"] if step.startswith("evaluate_"))
    except (ValueError, KeyError, TypeError, StopIteration):
        raise UserError(f"{file} is damaged. Run the study again, which writes it anew.") from None
    return view
