"""The files from which jobs read their steps, so that no job plans or reads the YAML."""

from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from cl_core import migrate
from cl_core.errors import UserError
from cl_core.files import read_json, write_json
from cl_core.jobs import execute
from cl_core.jobs.logs import Pulse, logged, pulse_file
from cl_core.store.steps import AnyStep, step_from_json
from cl_core.store.store import Store

FINISHED, OVERLAY = "finished.json", "overlay.json"


def spec_file(work: Path, job: str) -> Path:
    return work / "specs" / f"{job}.json"


def write_spec(work: Path, job: str, store: Store, content: Mapping[str, Any]) -> None:
    write_json(spec_file(work, job), {"store": str(store.root), **content})


def write_steps(work: Path, store: Store, pending: Iterable[AnyStep], others: Iterable[AnyStep]) -> None:
    """The `others` are needed only if one of them is damaged or deleted while the workflow runs."""
    for step in pending:
        write_spec(work, step.id, store, {"uses_torch": step.uses_torch, "step": step.to_json()})
    write_json(work / "specs" / OVERLAY, migrate.overlay_of(store))
    write_json(work / "specs" / FINISHED, {step.id: step.to_json() for step in others})


def store_of(spec: str) -> Store:
    root = Path(read_json(Path(spec))["store"])
    return migrate.overlaid(root, read_json(Path(spec).parents[1] / OVERLAY))


def read_step(spec: str) -> AnyStep:
    return step_from_json(read_json(Path(spec))["step"])


def finder(spec: str) -> execute.Find:
    """Looks up any step of the workflow that `spec` belongs to."""
    work = Path(spec).parents[2]
    finished = cache(lambda: read_json(work / "specs" / FINISHED))

    def find(step: str) -> AnyStep:
        if step in finished():
            return step_from_json(finished()[step])
        if not spec_file(work, step).exists():
            raise UserError(f"{step} came from a saved state, and was damaged. The same command copies it again.")
        return read_step(str(spec_file(work, step)))

    return find


def preload(*specs: str) -> None:
    execute.preload(map(read_step, specs))


def run_here(spec: str, log: str, threads: int) -> int:
    content = read_json(Path(spec))
    store, step = Store(Path(content["store"])), content["step"]
    Pulse.file, Pulse.last = pulse_file(Path(spec).parents[2], step["id"]), 0
    return logged(
        Path(log), step["id"], lambda say: execute.execute(step_from_json(step), store, say, threads, finder(spec))
    )
