"""Runs one step: takes its lock and a device, calls its function, and publishes the result."""

import errno
import gc
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module

from cl_core.bundle import COMMAND
from cl_core.config.code import import_object, make_importable
from cl_core.errors import GraphMismatch, UserError
from cl_core.jobs.job import AnyJob, Job
from cl_core.jobs.logs import Say, without_a_terminal
from cl_core.jobs.placing import on_device
from cl_core.jobs.work import check_code, versions, work
from cl_core.store.fingerprint import code_fingerprint
from cl_core.store.records import Lost
from cl_core.store.retention import claim_parents, release_parents
from cl_core.store.steps import AnyStep, Find, kind_of
from cl_core.store.store import Store

FOR_RANKS = ("cl_core.jobs.several.launching", "torch.distributed.fsdp", "torch.distributed.tensor.experimental")
MOST_REPAIRS = 100


def preload(steps: Iterable[AnyStep]) -> None:
    """Do once, in the warm process, what every job like those of `steps` would do first."""
    for step in steps:
        make_importable(*step.context.import_paths)
        code_fingerprint(step)
        # A fault in a plug-in is for its own job to report.
        with suppress(Exception), without_a_terminal():
            for name in (step.function, *(part.where() for part in step.parts)):
                import_object(name)
            check_code(step)
        for module in (*step.slow_imports, *FOR_RANKS * (step.devices > 1)):
            import_module(module)
    versions()


def execute(step: AnyStep, store: Store, say: Say, threads: int = 1, find: Find | None = None) -> None:
    if store.is_being_made(step.id):
        say("waiting for another job, which is computing this step")
    with store.lock(step.id):
        if store.has(step):
            say("already in the store")
        else:
            with _explaining_a_full_disk(store):
                mending(partial(make, step, store, say, threads), store, say, threads, find)
    release_parents(store, step)


def mending(work: Callable[[], None], store: Store, say: Say, threads: int, find: Find | None) -> None:
    """Do `work`. If it meets a file that is damaged or gone, make that again and start over."""
    for _ in range(MOST_REPAIRS):
        try:
            return work()
        except Lost as lost:
            store.set_aside(lost)
            if find is None:
                raise UserError(f"{lost.file} {lost.problem}. Run the same command, which makes it again.") from None
            say(f"{lost.file} {lost.problem}, so it is made again first")
            parent = find(lost.step_id)
        claim_parents(store, parent)
        for download in (x for x in parent.roles.values() if not kind_of(x).is_stored):
            execute(find(download), store, say)
        execute(parent, store, say, threads, find)
    raise UserError(f"files in {store.root} keep changing. Check its disk, and `{COMMAND} verify`.")


def make(step: AnyStep, store: Store, say: Say, threads: int) -> None:
    """Without a lock, and whether or not the store has it."""
    try:
        return _attempt(step, store, say, threads)
    except GraphMismatch as rejection:
        reason = str(rejection)
    # As after a kill, so that nothing which the wrong graph touched is left, in Python or on the device.
    gc.collect()
    _attempt(step, store, say, threads, reason)


def _attempt(step: AnyStep, store: Store, say: Say, threads: int, rejection: str = "") -> None:
    check_code(step)
    step.check_inputs()
    with store.draft(step.id) as draft:
        job: AnyJob = Job(step, store, draft, say, code_fingerprint(step))
        if rejection:
            job.facts["replays_rejected"] = 1
            job.warn(
                f"{rejection}. The job went back to the last progress that it had checked and saved, and continued "
                "eagerly (without CUDA graphs)."
            )
        if step.devices > 1:
            from cl_core.jobs.several.launching import work_on_ranks

            record = work_on_ranks(job, max(1, threads // step.devices))
        else:
            record = work(job, threads, on_device(job, threads))
        step.check_inputs()
        if step.is_stored:
            store.publish(step.id, draft, record)


@contextmanager
def _explaining_a_full_disk(store: Store) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # safetensors passes on only the text of the system's error.
        if not any(os.strerror(number) in str(error) for number in (errno.ENOSPC, errno.EDQUOT)):
            raise
        raise UserError(
            f"the disk of {store.root} is full. Free some space, for example with `{COMMAND} prune`, and run the "
            "same command. No finished step is lost."
        ) from None
