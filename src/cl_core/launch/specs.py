"""The files from which jobs read their steps, so that no job plans or reads the YAML."""

import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from cl_core import migrate
from cl_core.deleting import delete_files
from cl_core.errors import UserError
from cl_core.files import read_json, write_json
from cl_core.jobs import execute
from cl_core.jobs.heartbeat import Heartbeat, heartbeat_file
from cl_core.jobs.logs import debug_command, logged
from cl_core.store.steps import AnyStep, Find, step_from_json
from cl_core.store.store import Store

FINISHED, OVERLAY = "finished.json", "overlay.json"
SECONDS_AHEAD = 3
"""A job starts no further step after this, since Snakemake holds back all that waits for the job."""
Followers = dict[str, list[str]]
"""The steps that a job may go on with, the last first. Each has those of its parents that this workflow makes."""


def spec_file(work: Path, job: str) -> Path:
    return work / "specs" / f"{job}.json"


def kept_spec(output: Path, step_id: str) -> Path:
    """For `debug`, which must find a step even after an edit has given it another key."""
    return output / "logs" / f"{step_id}.json"


def write_spec(work: Path, job: str, store: Store, content: Mapping[str, Any]) -> None:
    write_json(spec_file(work, job), {"store": str(store.root), **content})


def write_steps(
    work: Path, store: Store, pending: Iterable[AnyStep], others: Iterable[AnyStep], followers: Mapping[str, Followers]
) -> None:
    """The `others` are needed only if one of them is damaged or deleted while the workflow runs."""
    for step in pending:
        content = {"step": step.to_json(), "followers": followers.get(step.id, {})}
        write_spec(work, step.id, store, content)
    write_json(work / "specs" / OVERLAY, migrate.overlay_of(store))
    write_json(work / "specs" / FINISHED, {step.id: step.to_json() for step in others})


def store_of(spec: str) -> Store:
    root = Path(read_json(Path(spec))["store"])
    return migrate.overlaid(root, read_json(Path(spec).parents[1] / OVERLAY))


def read_step(spec: str) -> AnyStep:
    return step_from_json(read_json(Path(spec))["step"])


def finder(spec: str) -> Find:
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
    """Make the step, and then short ones that follow it. launch/ahead.py says why."""
    work, started = Path(spec).parents[2], time.monotonic()
    status, followers = _run(Path(spec), Path(log), threads)
    while not status and followers and time.monotonic() - started < SECONDS_AHEAD:
        step, parents = followers.popitem()
        own = spec_file(work, step)
        if all(spec_file(work, x).with_suffix(".made").exists() for x in parents) and _is_first_to_take(own):
            has_failed, further = _run(own, draft := own.with_suffix(".draft.log"), threads)
            if has_failed:
                break
            draft.rename(own.with_suffix(".log"))
            followers |= further
    return status


def _is_first_to_take(spec: Path) -> bool:
    try:
        spec.with_suffix(".taken").touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


def _run(spec: Path, log: Path, threads: int) -> tuple[int, Followers]:
    content = read_json(spec)
    store, step, find = Store(Path(content["store"])), content["step"], finder(str(spec))
    Heartbeat.file, Heartbeat.last = heartbeat_file(spec.parents[2], step["id"]), 0
    output = spec.parents[5]
    # It outlives the workflow only if the job fails or is killed.
    write_json(kept := kept_spec(output, step["id"]), content)
    again = debug_command(output, step["id"])
    # A cluster's job can outlive a killed workflow. The next workflow keeps that job's log, and removes its spec.
    is_shared = store.is_being_made(step["id"])
    status = logged(
        log, step["id"], lambda say: execute.execute(step_from_json(step), store, say, threads, find), again, is_shared
    )
    if not status:
        delete_files([kept])
        with suppress(FileNotFoundError):
            spec.with_suffix(".made").touch()
    return status, content["followers"]
