"""Which language-model checkpoints may go. The rest of a step, and so every result, always stays.

A checkpoint is kept while anything claims it. A workflow claims one for each step that has yet to read it, and the
claim ends with that step. The last model of a run is claimed for good. Claims lie in the store, so they also
protect the work of another workflow.
"""

from collections.abc import Iterator
from pathlib import Path

from filelock import Timeout

from cl_core.deleting import delete_files, files_named
from cl_core.store.steps import AnyStep, known_kinds
from cl_core.store.store import Store

FINAL = "final"


def claim(store: Store, checkpoint: str, claimant: str) -> None:
    folder = store.claims_folder(checkpoint)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / claimant.replace("/", "--")).touch()


def claim_parents(store: Store, step: AnyStep) -> None:
    for parent in _checkpoints_read_by(store, step):
        claim(store, parent, step.id)


def release_parents(store: Store, step: AnyStep) -> None:
    """Called when `step` is done. Only a checkpoint that was made to be dropped is dropped here."""
    for parent in _checkpoints_read_by(store, step):
        delete_files([store.claims_folder(parent) / step.id.replace("/", "--")])
        if store.is_finished(parent) and store.record(parent)["keep"] == FINAL:
            prune(store, parent)


def is_claimed(store: Store, checkpoint: str, by_waiting_steps: bool = True) -> bool:
    claimants = [file.name for file in files_named(store.claims_folder(checkpoint), rf"{FINAL}|\w+--[\w-]+")]
    # A job that was killed just after it finished has left its claim behind.
    waiting = (not store.is_whole(name.replace("--", "/", 1)) for name in claimants)
    return FINAL in claimants or (by_waiting_steps and any(waiting))


def prunable(store: Store, by_waiting_steps: bool = True) -> Iterator[tuple[str, int]]:
    """Each checkpoint that could go, with its size."""
    for step in store.ids():
        file = _prunable_file(store, step)
        if file and file.exists() and not is_claimed(store, step, by_waiting_steps):
            yield step, file.stat().st_size


def prune(store: Store, checkpoint: str, by_waiting_steps: bool = True) -> None:
    try:
        with store.lock(checkpoint).acquire(timeout=5):
            if (file := _prunable_file(store, checkpoint)) and not is_claimed(store, checkpoint, by_waiting_steps):
                delete_files([file])
    except Timeout:  # Another workflow is making it again, so it is wanted.
        return


def _prunable_file(store: Store, step_id: str) -> Path | None:
    kind = known_kinds().get(step_id.partition("/")[0])
    return store.folder(step_id) / kind.prunable if kind and kind.prunable else None


def _checkpoints_read_by(store: Store, step: AnyStep) -> set[str]:
    return {parent for parent in step.roles.values() if _prunable_file(store, parent)}
