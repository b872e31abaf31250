"""Keeps the import paths of release 0.2.0 working, for plug-ins that were written against it."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_SAME_NAME = {
    "train": ("anchors", "optimise", "precision", "progress"),
    "jobs": ("devices", "downloads", "job", "warm"),
    "store": ("finished", "predictor", "retention", "tensors"),
    "data": ("hub", "models", "splits"),
    "data.tables": ("parquet",),
    "launch": ("owners",),
}
MOVED: dict[str, tuple[str, ...]] = {
    **{f"runtime.{name}": (f"{room}.{name}",) for room, names in _SAME_NAME.items() for name in names},
    "runtime": (),
    "runtime.execute": ("jobs.execute", "jobs.logs"),
    "runtime.files": ("files",),
    "runtime.fingerprint": ("store.fingerprint", "config.code"),
    "runtime.launch": ("launch.entry",),
    "runtime.seeding": ("train.seeding", "data.splits"),
    "runtime.steps": ("store.steps", "config.code"),
    "runtime.store": ("store.store", "store.records", "store.steps"),
    "plan.agenda": ("launch.agenda", "launch.planned", "launch.opening"),
    "report.metrics": ("metrics.matrix",),
    "report.printing": ("launch.printing",),
    "report.status": ("launch.status",),
    "report.text_metrics": ("metrics.text",),
}
"""Each old module, and those that now hold its names."""


class _OldPaths:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if not name.startswith("cl_core.") or name.removeprefix("cl_core.") not in MOVED:
            return None
        return ModuleSpec(name, self, is_package=name == "cl_core.runtime")  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        for home in MOVED[module.__name__.removeprefix("cl_core.")]:
            names = vars(import_module(f"cl_core.{home}"))
            vars(module).update({name: value for name, value in names.items() if not name.startswith("__")})


def keep_importable() -> None:
    # First, since a checkout that was updated may still hold an empty folder of an old name.
    sys.meta_path.insert(0, _OldPaths())
