"""What is left to do, in the terms that the Snakemake rules need.

Snakemake never sees the store. A job's declared output is an empty receipt, and its inputs are the receipts of only
those parents that are still to be made. So time stamps, copies and deleted checkpoints retrain nothing, and a failed
job cannot delete a result.
"""

import inspect
import math
import os
import shutil
import sys
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from cl_core.bundle import COMMAND
from cl_core.config.base import Resources
from cl_core.config.load import load_project
from cl_core.errors import UserError
from cl_core.plan.disk import bytes_needed
from cl_core.plan.model import Plan
from cl_core.plan.planner import make_plan
from cl_core.report.freshness import is_current, mark_stale
from cl_core.runtime import warm
from cl_core.runtime.execute import NO_GPU, gpu_is_visible
from cl_core.runtime.files import read_json, write_json
from cl_core.runtime.fingerprint import code_fingerprint
from cl_core.runtime.owners import clear_dead_lock
from cl_core.runtime.retention import FINAL, claim, claim_parents
from cl_core.runtime.steps import KINDS, Step
from cl_core.runtime.store import Store

OUTPUT_VARIABLE = "CL_CORE_OUTPUT"
DEFAULT_RESOURCES = Resources().model_dump()


def _signed(function: Any) -> Any:
    """Snakemake inspects a rule's functions anew for every job, which a stored signature makes cheap."""
    function.__signature__ = inspect.signature(function)
    return function


class Agenda:
    """This base serves a cluster job, which parses the Snakefile again: it reads its spec, and plans nothing."""

    def __init__(self, output: Path) -> None:
        self.output = output
        self.work = output / ".workflow"
        self.studies: list[str] = []
        self.stale: list[str] = []
        self.depths: dict[str, int] = {}

    def receipt(self, kind: str, key: str = "{key}") -> str:
        return f"{self.work}/receipts/{kind}/{key}"

    def spec(self, kind: str, key: str = "{key}") -> str:
        return str(self.work / "specs" / kind / f"{key}.json")

    def log(self, kind: str, key: str = "{key}") -> str:
        return str(self.output / "logs" / kind / f"{key}.log")

    def table(self, file: str, study: str = "{key}") -> str:
        return str(self.output / "tables" / study / file)

    def inputs(self, kind: str) -> Callable[[Any], list[str]]:
        return _signed(lambda wildcards: [self.receipt(*x.split("/")) for x in self.waits_for(kind, wildcards.key)])

    def resource(self, kind: str, name: str) -> Callable[..., int]:
        """`threads`, `gpu`, `mem_mb` or `runtime`. The last two grow with each retry."""

        def request(wildcards: Any, attempt: int = 1) -> int:
            context = self.step(kind, wildcards.key).context
            if name == "gpu":
                return int(context["use_gpu"])
            amount = context.get("resources", DEFAULT_RESOURCES)[name]
            if name == "runtime" and not KINDS[kind].trains:
                amount = 15 + context["images"] / 1000 if kind == "prepare_images" else max(min(amount, 15), amount / 4)
            return amount if name == "threads" else math.ceil(amount * 1.5 ** (attempt - 1))

        return _signed(request)

    def priority(self, kind: str) -> Callable[[Any], int]:
        """Finishing chains before starting others keeps few checkpoints on the disk."""
        head_start = 0 if KINDS[kind].trains else 10_000
        return _signed(lambda wildcards: head_start + self.depths.get(f"{kind}/{wildcards.key}", 0))

    def step(self, kind: str, key: str) -> Step:
        return Step(**read_json(Path(self.spec(kind, key)))["step"])

    def waits_for(self, kind: str, key: str) -> list[str]:
        return []

    def named_targets(self) -> dict[str, str]:
        return {}


class PlannedAgenda(Agenda):
    def __init__(self, plan: Plan) -> None:
        super().__init__(plan.config.output)
        self.plan = plan
        self.studies = list(plan.studies)
        self.store = Store(plan.config.store_folder)
        self.leaves = {
            name: list(dict.fromkeys(leaf for run in study.runs for leaf in run.leaves()))
            for name, study in plan.studies.items()
        }
        for step in plan.steps.values():
            self.depths[step.id] = 1 + max((self.depths[parent] for parent in step.parents.values()), default=0)
        self.pending = self._pending()
        self.stale = [
            name
            for name, study in plan.studies.items()
            if self.waits_for("score_study", name) or not is_current(self.output, study)
        ]

    def step(self, kind: str, key: str) -> Step:
        return self.plan.steps[f"{kind}/{key}"]

    def waits_for(self, kind: str, key: str) -> list[str]:
        if kind == "tables":
            if key not in self.studies:
                sys.exit(f"The study {key!r} is not in `run`. Add it there.")
            return [f"out_of_date/{key}", f"score_study/{key}"] if key in self.stale else []
        wanted = self.leaves[key] if kind == "score_study" else dict.fromkeys(self.step(kind, key).parents.values())
        return [step for step in wanted if step in self.pending]

    def named_targets(self) -> dict[str, str]:
        """Each name of a study, table or figure that can be a rule's, with its study. Ambiguous ones are left out."""
        names = [(name, x.name) for x in self.plan.studies.values() for name in {x.name, *x.tables, *x.figures}]
        counts = Counter([*(name for name, _ in names), *KINDS, "all_tables", "tables", "score_study", "html_report"])
        return {name: study for name, study in names if name.isidentifier() and counts[name] == 1}

    def _pending(self) -> dict[str, Step]:
        """Walk up from the results, and stop at each finished step: what lies above it is not needed."""
        pending: dict[str, Step] = {}
        queue = [leaf for leaves in self.leaves.values() for leaf in leaves]
        seen = set(queue)
        while queue:
            step = self.plan.steps[queue.pop()]
            if not self.store.has(step):
                pending[step.id] = step
                queue += [parent for parent in step.parents.values() if parent not in seen]
                seen.update(step.parents.values())
        return pending

    def update_receipts(self) -> None:
        # Snakemake leaves an existing output alone if an input is only missing. One input must be newer, and differ.
        now = {"studies": self.studies, "planned": time.time_ns()}
        for name in self.stale:
            write_json(Path(self.receipt("out_of_date", name)), now)
        listed = Path(self.receipt("studies", "listed"))
        if self.stale or not listed.exists() or read_json(listed)["studies"] != self.studies:
            write_json(listed, now)
        for job in (*self.pending, *(f"score_study/{name}" for name in self.stale)):
            Path(self.receipt(*job.split("/"))).unlink(missing_ok=True)

    def outdated(self) -> list[Step]:
        """Finished steps whose code has changed since."""
        finished = (step for step in self.plan.steps.values() if self.store.is_finished(step.id))
        return [step for step in finished if self.store.record(step.id)["code"] != code_fingerprint(step)]

    def obstacles(self) -> list[str]:
        return list(dict.fromkeys(why for step, why in self.plan.obstacles.items() if step in self.pending))

    def warnings(self) -> list[str]:
        warnings = [f"{study.name}: {note}" for study in self.plan.studies.values() for note in study.notes]
        if kinds := Counter(step.kind for step in self.outdated()):
            warnings.append(
                f"The code has changed since these steps were made: {', '.join(f'{n} {x}' for x, n in kinds.items())}. "
                f"They are kept. To make them again, run `{COMMAND} redo --outdated` with the same --configfile."
            )
        for step in filter(self.store.is_finished, self.pending):
            lost = ", ".join(self.store.lost_files(step))
            warnings.append(f"{step} is needed, and its {lost} was pruned or cut short. It will be made again.")
        return warnings + self.obstacles()

    def outlook(self) -> str:
        existing = next(folder for folder in (self.store.root, *self.store.root.parents) if folder.exists())
        needed, free = bytes_needed(self.plan, self.pending.values()) / 1e9, shutil.disk_usage(existing).free / 1e9
        advice = " See `keep_checkpoints` and `store` in docs/clusters.md." if needed > free else ""
        return f"{len(self.pending):,} steps to run. They need about {needed:,.1f} of {free:,.0f} GB free.{advice}"

    def start(self, local: bool) -> None:
        """Called just before the first job, and never in a dry run."""
        for obstacle in self.obstacles():
            sys.exit(f"Error: {obstacle}")
        needs_gpu = any(step.context.get("needs_gpu") for step in self.pending.values())
        if needs_gpu and (not self.plan.config.use_gpu or (local and not gpu_is_visible())):
            sys.exit(f"Error: a study asks for a GPU, but {NO_GPU}")
        store = str(self.store.root)
        for model in self.plan.final_models():
            claim(self.store, model, FINAL)
        for step in self.pending.values():
            claim_parents(self.store, step)
            spec: dict[str, Any] = {"store": store, "uses_torch": KINDS[step.kind].uses_torch, "step": asdict(step)}
            write_json(Path(self.spec(step.kind, step.key)), spec)
        for name in self.stale:
            mark_stale(self.output, name)
            spec = {"store": store, "output": str(self.output), "study": asdict(self.plan.studies[name])}
            write_json(Path(self.spec("score_study", name)), spec)
        with_torch = [step for step in self.pending.values() if KINDS[step.kind].uses_torch]
        if local and len(with_torch) > 1:
            alike = {(step.kind, code_fingerprint(step)): self.spec(step.kind, step.key) for step in with_torch}
            self._warm = warm.start("cl_core.runtime.execute:preload", *alike.values())


def open_agenda(root: Path, overlays: Sequence[Path], overrides: Mapping[str, Any], main_process: bool) -> Agenda:
    """The Snakefile's one call. A fault in the config ends the process with its message alone."""
    if not main_process:
        # The YAML may have been edited since this job was queued, so it is not read.
        return Agenda(Path(os.fsdecode(bytes.fromhex(os.environ[OUTPUT_VARIABLE]))))
    try:
        agenda = PlannedAgenda(make_plan(load_project(root, overlays, overrides)))
        for warning in agenda.warnings():
            print(f"Warning: {warning}", file=sys.stderr)
        if agenda.pending:
            print(agenda.outlook(), file=sys.stderr)
        agenda.update_receipts()
    except (UserError, OSError) as error:
        sys.exit(f"Error: {error}")
    # In hexadecimal, since Snakemake passes it on inside a shell command.
    os.environ[OUTPUT_VARIABLE] = os.fsencode(agenda.output).hex()
    clear_dead_lock(Path(".snakemake"))
    return agenda
