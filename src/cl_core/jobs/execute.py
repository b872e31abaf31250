"""Runs one step: takes its lock and a device, calls its function, and publishes the result."""

import errno
import gc
import os
import platform
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from functools import cache, partial
from importlib import import_module
from importlib.metadata import version

from cl_core.bundle import COMMAND
from cl_core.config.code import import_object, make_importable
from cl_core.errors import GraphMismatch, UserError
from cl_core.jobs.devices import gpu_fault, lease_card, peak_bytes, reset_peak, sound_kernels, tune_cpu, visible_cards
from cl_core.jobs.job import AnyJob, Job
from cl_core.jobs.logs import Heartbeat, Say, without_a_terminal
from cl_core.jobs.streams import seed_job
from cl_core.store.fingerprint import code_fingerprint
from cl_core.store.records import Lost, failed_replay
from cl_core.store.retention import claim_parents, release_parents
from cl_core.store.steps import AnyStep, Find, kind_of
from cl_core.store.store import Store

LIBRARIES = ("cl-core", "torch", "torchvision", "transformers", "tokenizers", "numpy", "pillow")
NO_GPU = "no GPU is visible."
ALLOW_CPU = "On a CPU this could take months. To run it anyway, add `--config allow_cpu=true`."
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
            _check_plugins(step)
        for module in step.slow_imports:
            import_module(module)
    _versions()


def execute(step: AnyStep, store: Store, say: Say, threads: int = 1, find: Find | None = None) -> None:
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
    make_importable(*step.context.import_paths)
    _check_plugins(step)
    step.check_inputs()
    with store.draft(step.id) as draft, ExitStack() as stack:
        job: AnyJob = Job(step, store, draft, say, code_fingerprint(step))
        hardware = "CPU"
        if step.uses_torch:
            hardware = stack.enter_context(_on_device(job, threads))
            stack.enter_context(sound_kernels())
            seed_job(step)
        if rejection:
            job.facts["replays_rejected"] = 1
            job.warn(f"{rejection}. The job went back to its last checked save, and on from there eagerly.")
        for parent in filter(store.is_finished, step.roles.values()):
            # The reader stops, and not the maker, so that what failed can be looked at and is not made again.
            if failure := failed_replay(store.record(parent)):
                job.stop_unless_allowed(failure, f"What was generated is in {store.folder(parent)}.")
            if store.record(parent).get("remade_differently"):
                job.warn(f"{parent} was made a second time, and differs from the copy that earlier runs used.")
        function = import_object(step.function)
        Heartbeat.beat({"device": job.device})
        reset_peak(job.device)
        job.started = time.monotonic()
        function(job)
        step.check_inputs()
        if not step.is_stored:
            return
        record = {
            "kind": step.kind,
            "key": step.key,
            "settings": step.settings,
            "parents": step.roles,
            "version": step.version,
            "code": job.code,
            **step.noted(),
            "finished": time.time(),
            "seconds": job.seconds(),
            "peak_bytes": peak_bytes(job.device),
            "device": hardware,
            "shared_card": job.device != "cpu" and job.resources.jobs_per_gpu > 1,
            "threads": threads,
            "versions": _versions(),
            "facts": job.facts,
            "warnings": job.warnings,
        }
        store.publish(step.id, draft, record)


def _check_plugins(step: AnyStep) -> None:
    for part in step.parts:
        if part.is_edited:
            raise UserError(
                f"the code of {part.class_path} has changed since this step was planned. Run the same command."
            )


@cache
def _versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in LIBRARIES}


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


def why_no_gpu() -> str:
    """Empty if there is one. It asks in a process of its own, which keeps torch out of the scheduler's."""
    probe = f"from cl_core.jobs.devices import *; print(gpu_fault() or ('' if visible_cards() else {NO_GPU!r}))"
    done = subprocess.run([sys.executable, "-P", "-c", probe], check=False, stdout=subprocess.PIPE, text=True)
    return NO_GPU if done.returncode else done.stdout.strip()


@contextmanager
def _on_device(job: AnyJob, threads: int) -> Iterator[str]:
    """Set `job.device`, and yield the hardware's name."""
    import torch

    from cl_core.jobs.cpu_products import fastest_products

    torch.set_num_threads(threads)
    fault = gpu_fault() if job.step.context.use_gpu else None
    cards = visible_cards() if job.step.context.use_gpu and not fault else []
    if not cards:
        if job.step.context.needs_gpu:
            raise UserError(f"{fault or NO_GPU} {ALLOW_CPU}")
        tune_cpu()
        cause = "no GPU is visible" if job.step.context.use_gpu else "use_gpu is off"
        job.say(f"warning: running on the CPU, since {fault}" if fault else f"{cause}: running on the CPU")
        with fastest_products() if job.step.has_large_layers else nullcontext():
            yield "CPU"
        return
    with lease_card(cards, job.resources.jobs_per_gpu, job.say) as index:
        torch.cuda.set_device(index)
        job.device = f"cuda:{index}"
        name = torch.cuda.get_device_name(index)
        job.say(f"running on {job.device} ({name})")
        try:
            yield name
        except torch.OutOfMemoryError:
            raise UserError(
                f"{name} ran out of memory. Lower `jobs_per_gpu`. For text, set `activation_checkpointing: true` or "
                "lower `micro_batch_size`. For images, lower `batch_size` and `decoder_batch_size`. "
                "`step_mode: eager` also needs less."
            ) from None
