"""What a step's function is handed: its settings, its parents' folders, a folder to write to, and a voice."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from cl_core.config.base import Resources, Settings
from cl_core.runtime.steps import Step
from cl_core.runtime.store import Store, read_record

S = TypeVar("S", bound=Settings)
SECONDS_BETWEEN_REPORTS = 20


@dataclass
class Job:
    unwatched: ClassVar = ("step", "store", "say")

    step: Step
    store: Store
    out: Path
    say: Callable[[str], None]
    code: str = ""
    """The fingerprint of the code that runs."""
    device: str = "cpu"
    facts: dict[str, Any] = field(default_factory=dict)
    """Measurements for the step's record."""
    warnings: list[str] = field(default_factory=list)
    _last_report: float = field(default_factory=time.monotonic)
    started: float = field(default_factory=time.monotonic)
    _earlier_seconds: float = 0.0

    @cached_property
    def resources(self) -> Resources:
        return Resources(**self.step.context["resources"])

    @property
    def records(self) -> bool:
        mode = self.resources.step_mode
        return mode == "recorded" or (mode == "auto" and self.device != "cpu")

    def seconds(self) -> float:
        return self._earlier_seconds + time.monotonic() - self.started

    def count_earlier_attempts(self, seconds: float) -> None:
        self._earlier_seconds = max(self._earlier_seconds, seconds)

    def __getitem__(self, name: str) -> Any:
        return self.step.settings[name]

    def read(self, group: type[S]) -> S:
        return group.model_validate(self[group.group])

    def has(self, group: type[Settings]) -> bool:
        return group.group in self.step.settings

    def has_parent(self, role: str) -> bool:
        return role in self.step.parents

    def parent(self, role: str) -> Path:
        return self.store.folder(self.step.parents[role])

    def parent_record(self, role: str) -> dict[str, Any]:
        return read_record(self.parent(role))

    def warn(self, message: str) -> None:
        """Warn now, and again beside every table that rests on this step."""
        if message not in self.warnings:
            self.warnings.append(message)
            self.say(f"warning: {message}")

    def progress(self, what: str, done: int, total: int, detail: str = "") -> None:
        if time.monotonic() - self._last_report >= SECONDS_BETWEEN_REPORTS:
            self._last_report = time.monotonic()
            self.say(f"{what} {done}/{total} {detail}".rstrip())
