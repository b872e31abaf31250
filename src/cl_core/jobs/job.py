"""What a step's function is handed: its step, its parents' files, a folder to write to, and a voice."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar, cast

from cl_core.config.base import Resources
from cl_core.config.parts import PartSetting
from cl_core.errors import UserError
from cl_core.jobs.heartbeat import Heartbeat
from cl_core.store.steps import AnyStep, F
from cl_core.store.store import Store

S = TypeVar("S", bound=AnyStep, covariant=True)
SECONDS_BETWEEN_REPORTS = 20


@dataclass
class Job(Generic[S, F]):
    step: S
    store: Store
    out: Path
    say: Callable[[str], None]
    code: str = ""
    """The fingerprint of the code that runs."""
    device: str = "cpu"
    facts: F = field(default_factory=lambda: cast(Any, {}))
    """Measurements for the step's record."""
    warnings: list[str] = field(default_factory=list)
    _last_report: float = field(default_factory=time.monotonic)
    started: float = field(default_factory=time.monotonic)
    _earlier_seconds: float = 0.0

    @property
    def resources(self) -> Resources:
        return self.step.context.resources

    @property
    def uses_graphs(self) -> bool:
        mode = self.resources.step_mode
        is_wanted = self.step.devices == 1 and (mode == "recorded" or (mode == "auto" and self.device != "cpu"))
        return is_wanted and not self.facts.get("replays_rejected") and self.are_recordable(self.step.parts)

    def are_recordable(self, parts: Iterable[PartSetting]) -> bool:
        eager = [x.id for x in parts if x.code and x.class_path not in self.step.context.recordable]
        if eager and self.resources.step_mode == "recorded":
            self.warn(
                f"{eager[0]} runs eagerly (without CUDA graphs), because its `part` does not say `recordable: true`."
            )
        return not eager

    def seconds(self) -> float:
        return self._earlier_seconds + time.monotonic() - self.started

    def count_earlier_attempts(self, seconds: float) -> None:
        self._earlier_seconds = max(self._earlier_seconds, seconds)

    def warn(self, message: str) -> None:
        """Warn now, and again beside every table that rests on this step."""
        if message not in self.warnings:
            self.warnings.append(message)
            self.say(f"warning: {message}")

    def stop_unless_allowed(self, failure: str, evidence: str = "") -> None:
        """For replay that failed."""
        if not self.step.context.allows_failed_replay:
            allow = (
                "To continue anyway, set `allow_failed_replay: true` at the top level of the config. The tables then "
                "mark the method."
            )
            raise UserError(" ".join(filter(None, [failure, evidence, allow])))

    def progress(self, what: str, done: int, total: int, loss: str = "") -> None:
        step = f"{what} {done}/{total}"
        Heartbeat.beat({"device": self.device, "step": step, "loss": loss, "share": str(done / max(1, total))})
        if time.monotonic() - self._last_report >= SECONDS_BETWEEN_REPORTS:
            self._last_report = time.monotonic()
            self.say(f"{step} loss {loss}" if loss else step)


AnyJob = Job[AnyStep, Any]
