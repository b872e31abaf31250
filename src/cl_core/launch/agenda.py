"""What is left to do, in the terms that the Snakemake rules need.

Snakemake never sees the store. A job's declared output is an empty receipt, and its inputs are the receipts of only
those parents that are still to be made. So time stamps, copies and deleted checkpoints retrain nothing, and a failed
job cannot delete a result. Each workflow has a new folder of receipts, so none is ever left over from another.
"""

import inspect
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

from cl_core.launch.specs import read_step, spec_file
from cl_core.store.steps import AnyStep

WORK_VARIABLE = "CL_CORE_WORK"
STAGES = "stages"


def _signed(function: Any) -> Any:
    """Snakemake inspects a rule's functions anew for every job, which a stored signature makes cheap."""
    function.__signature__ = inspect.signature(function)
    return function


class Agenda:
    """This base serves a cluster job, which parses the Snakefile again: it reads its spec, and plans nothing."""

    def __init__(self, work: Path) -> None:
        """`work` is this workflow's own folder, <output>/.workflow/live/<name>."""
        self.work, self.output = work, work.parents[2]
        self.root = self.output
        """Of the tables, the figures and the report."""
        self.studies: list[str] = []
        self.stale: list[str] = []
        self.pending: dict[str, AnyStep] = {}
        self.depths: dict[str, int] = {}

    def receipt(self, job: str) -> str:
        return f"{self.work}/{job}"

    def receipt_of_kind(self, kind: str) -> str:
        return self.receipt(f"{{kind,{kind}}}/{{key}}")

    def spec(self, job: str = "{kind}/{key}") -> str:
        return str(spec_file(self.work, job))

    def log_if_made_ahead(self) -> str:
        return self.spec().removesuffix(".json") + ".log"

    def log(self, job: str = "{kind}/{key}") -> str:
        return str(self.output / "logs" / f"{job}.log")

    def table(self, file: str, study: str = "{key}") -> str:
        return str(self.root / "tables" / study / file)

    def parent(self, role: str) -> Callable[[Any], list[str]]:
        def receipts(wildcards: Any) -> list[str]:
            value = getattr(self._step_of(wildcards).parents, role)
            return [
                self.receipt(x) for x in (value.values() if isinstance(value, dict) else [value]) if x in self.pending
            ]

        return _signed(receipts)

    def resource(self, name: str) -> Callable[..., int]:
        """`threads`, `gpu`, `mem_mb` or `runtime`. Memory grows with each retry, and so does a short step's time."""

        def request(wildcards: Any, attempt: int = 1) -> int:
            step = self._step_of(wildcards)
            if name in ("gpu", "threads"):
                return step.devices * (step.context.use_gpu if name == "gpu" else step.context.resources.threads)
            growth, resources = 1.5 ** (attempt - 1), step.context.resources
            if name == "mem_mb":
                return math.ceil(step.devices * resources.mem_mb * growth)
            # Training resumes, so it needs no more time, which a partition's limit might never grant.
            return math.ceil(min(step.minutes() * growth, max(step.minutes(), resources.runtime)))

        return _signed(request)

    def priority(self) -> Callable[[Any], int]:
        """Finishing chains before starting others keeps few checkpoints on the disk."""

        def priority(wildcards: Any) -> int:
            step = self._step_of(wildcards)
            return (0 if step.trains else 10_000) + self.depths.get(step.id, 0)

        return _signed(priority)

    def _step_of(self, wildcards: Any) -> AnyStep:
        return self.step(f"{wildcards.kind}/{wildcards.key}")

    def step(self, step_id: str) -> AnyStep:
        return read_step(self.spec(step_id))

    def steps_behind(self, study: str) -> list[str]:
        """The receipts that scoring the study waits for."""
        return []

    def scores_behind(self, study: str) -> list[str]:
        return []

    def changes_behind_page(self) -> list[str]:
        return []

    def untracked(self, study: str | None = None) -> list[str]:
        """The receipts of the jobs that send runs to trackers, of one study or of all."""
        return []

    def named_targets(self) -> dict[str, str]:
        return {}

    def stages(self) -> list[str]:
        """The receipts of the kinds of step that the command names as targets."""
        return []
