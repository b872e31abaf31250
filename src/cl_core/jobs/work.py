"""Calls a step's function, and writes down how that went."""

import platform
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from functools import cache
from importlib.metadata import version
from typing import Any

from cl_core.config.code import import_object, make_importable
from cl_core.errors import UserError
from cl_core.jobs.devices import peak_bytes, reset_peak, sound_kernels
from cl_core.jobs.heartbeat import Heartbeat
from cl_core.jobs.job import AnyJob
from cl_core.jobs.streams import seed_job
from cl_core.store.records import failed_replay
from cl_core.store.steps import AnyStep

LIBRARIES = ("cl-core", "torch", "torchvision", "transformers", "tokenizers", "numpy", "pillow")


def work(job: AnyJob, threads: int, placed: AbstractContextManager[str]) -> dict[str, Any]:
    """Returns the step's record. `placed` sets the job's device, and yields the hardware's name."""
    step, store, hardware = job.step, job.store, "CPU"
    with ExitStack() as stack:
        if step.uses_torch:
            hardware = stack.enter_context(placed)
            stack.enter_context(sound_kernels())
            seed_job(step)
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
        if step.uses_torch and step.is_learning:
            _counted(function, job)
        else:
            function(job)
        return {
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
            "versions": versions(),
            "facts": job.facts,
            "warnings": job.warnings,
        }


def _counted(function: Callable[[AnyJob], None], job: AnyJob) -> None:
    from cl_core.jobs.flops import Flops, counting
    from cl_core.ranks.group import total

    Flops.of_job = 0
    with counting():
        function(job)
    job.facts["flop"] = round(total(Flops.of_job))


def check_code(step: AnyStep) -> None:
    """Also lets its plug-ins be imported."""
    make_importable(*step.context.import_paths)
    for part in step.parts:
        if part.is_edited:
            raise UserError(
                f"the code of {part.class_path} has changed since this step was planned. Run the same command again."
            )


@cache
def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in LIBRARIES}
