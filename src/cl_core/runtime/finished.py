"""Finds the steps behind a finished run, from its folder under <output>/runs."""

from pathlib import Path
from typing import Any

import yaml

from cl_core.errors import UserError
from cl_core.runtime.files import read_json
from cl_core.runtime.fingerprint import parts_of, source_of
from cl_core.runtime.steps import make_importable
from cl_core.runtime.store import Store, check_format


class FinishedRun:
    def __init__(self, folder: Path, store: Path | None) -> None:
        view = _read_view(folder)
        self.folder = folder
        self.output = folder.resolve().joinpath(*[".."] * 5).resolve()
        last = [step for step in view["steps"] if step.startswith("evaluate_")][-1]
        # The output folder may have moved, with its store or without.
        places = [store] if store else [self.output / "store", *([Path(view["store"])] if "store" in view else [])]
        found = next((Store(place) for place in places if Store(place).is_finished(last)), None)
        if found is None:
            raise UserError(f"the steps of {folder} are not in {places[-1]}. Say where they are with --store.")
        self.store = found
        self.evaluation: dict[str, Any] = found.record(last)
        """The record of the last evaluation. Its parents are all that predicting needs."""
        self.is_text = last.startswith("evaluate_text/")
        for record in (self.evaluation, self.record("model" if self.is_text else "encoder")):
            make_importable(*record.get("import_paths", ()))
            for name in (part["class"] for part in parts_of(record["settings"])):
                if source_of(name.rpartition(".")[0]) is None:
                    raise UserError(f"{folder} needs {name}. Install its package, or put it on PYTHONPATH.")

    def record(self, role: str) -> dict[str, Any]:
        return self.store.record(self.evaluation["parents"][role])

    def parent(self, role: str) -> Path:
        step = self.evaluation["parents"][role]
        if not self.store.is_whole(step):
            raise UserError(
                f"{self.store.folder(step)} was pruned or cut short. Redo that step, and run the study again."
            )
        return self.store.folder(step)

    def setting(self, name: str) -> Any:
        """As the user gave it. A step's record holds a local backbone only as a checksum."""
        return yaml.safe_load((self.folder / "settings.yaml").read_bytes())["settings"][name]


def _read_view(folder: Path) -> dict[str, Any]:
    file = folder / "run.json"
    if not file.is_file():
        below = sorted(str(x.parent) for depth in range(1, 6) for x in folder.glob("*/" * depth + "run.json"))
        hint = f"one of: {', '.join(below[:20])}" if below else "a folder such as results/runs/STUDY/ORDER/METHOD/seed0"
        raise UserError(f"{folder} is not a finished run. Choose {hint}.")
    try:
        view: dict[str, Any] = read_json(file)
    except ValueError:
        raise UserError(f"{file} is damaged. Delete the study's tables, and run it again.") from None
    check_format(file, view["format"])
    return view
