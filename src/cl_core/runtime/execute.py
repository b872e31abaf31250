"""Runs one step: takes its lock and a device, calls its function, and publishes the result."""

import errno
import os
import platform
import subprocess
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from dataclasses import asdict
from functools import cache
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from cl_core.bundle import COMMAND
from cl_core.errors import UserError
from cl_core.runtime.devices import lease_card, tune_cpu, visible_cards
from cl_core.runtime.files import read_json
from cl_core.runtime.fingerprint import code_fingerprint, package_fingerprint, parts_of
from cl_core.runtime.job import Job
from cl_core.runtime.retention import release_parents
from cl_core.runtime.steps import KINDS, Step, import_object, make_importable
from cl_core.runtime.store import Store

LIBRARIES = ("cl-core", "torch", "torchvision", "transformers", "tokenizers", "numpy", "pillow")
NO_GPU = "no GPU is visible, and on a CPU this could take months. To run it anyway, add `--config allow_cpu=true`."
SLOW_IMPORTS = {
    "train_task": [
        "torch._dynamo",
        "transformers.models.gpt2.modeling_gpt2",
        "transformers.models.auto.tokenization_auto",
    ],
    "train_encoder": ["torch._dynamo"],
}
"""What torch and transformers import only on first use."""

Say = Callable[[str], None]


def preload(*specs: str) -> None:
    """Do once, in the warm process, what every job like those of `specs` would do first."""
    for spec in specs:
        step = Step(**read_json(Path(spec))["step"])
        make_importable(*step.context["import_paths"])
        code_fingerprint(step)
        # A fault in a plug-in is for its own job to report.
        with suppress(Exception):
            for name in (KINDS[step.kind].function, *(part["class"] for part in parts_of(step.settings))):
                import_object(name)
            _check_plugins(step)
        for module in SLOW_IMPORTS.get(step.kind, ()):
            import_module(module)
    _versions()


def run_here(spec: str, log: str, threads: int) -> int:
    content = read_json(Path(spec))
    step = Step(**content["step"])
    return logged(Path(log), step.id, lambda say: execute(step, Store(Path(content["store"])), say, threads))


def logged(log: Path, name: str, work: Callable[[Say], None]) -> int:
    """Run `work` with all output in `log`, and what it says also on the terminal. Return an exit status."""
    terminal = sys.stderr
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("w", encoding="utf-8", buffering=1) as file, redirect_stdout(file), redirect_stderr(file):

        def say(message: str) -> None:
            file.write(f"{time.strftime('%H:%M:%S')} {message}\n")
            terminal.write(f"[{name}] {message}\n")
            terminal.flush()

        try:
            work(say)
        except UserError as error:
            say(f"error: {error}")
            return 1
        except Exception as error:
            traceback.print_exc()
            say(f"error: {type(error).__name__}: {error} (traceback in {log})")
            return 1
    return 0


def execute(step: Step, store: Store, say: Say, threads: int = 1) -> None:
    with store.lock(step.id):
        if store.has(step):
            say("already in the store")
        else:
            with _explaining_a_full_disk(store):
                _make(step, store, say, threads)
    release_parents(store, step)


def _make(step: Step, store: Store, say: Say, threads: int) -> None:
    kind = KINDS[step.kind]
    make_importable(*step.context.get("import_paths", ()))
    _check_plugins(step)
    with store.draft(step.id) as draft, ExitStack() as stack:
        job = Job(step, store, draft, say, code_fingerprint(step))
        hardware = stack.enter_context(_on_device(job, threads)) if kind.uses_torch else "CPU"
        for parent in filter(store.is_finished, step.parents.values()):
            if store.record(parent).get("remade_differently"):
                job.warn(f"{parent} was made a second time, and differs from the copy that earlier runs used.")
        function = import_object(kind.function)
        job.started = time.monotonic()
        function(job)
        if "target" in step.context:
            return
        record = {name: value for name, value in asdict(step).items() if name != "context"} | {
            "version": kind.version,
            "code": job.code,
            "keep": step.context.get("keep"),
            "backbone_folder": step.context.get("backbone"),
            "import_paths": step.context.get("import_paths", []),
            "finished": time.time(),
            "seconds": job.seconds(),
            "device": hardware,
            "shared_card": job.device != "cpu" and job.resources.jobs_per_gpu > 1,
            "threads": threads,
            "versions": _versions(),
            "facts": job.facts,
            "warnings": job.warnings,
        }
        store.publish(step.id, draft, record)


def _check_plugins(step: Step) -> None:
    for part in parts_of(step.settings):
        if "code" in part and part["code"] != package_fingerprint(part["class"].rpartition(".")[0]):
            raise UserError(
                f"the code of {part['class']} has changed since this step was planned. Run the same command."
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


def gpu_is_visible() -> bool:
    """Asks in a process of its own, which keeps torch out of the scheduler's."""
    probe = "import sys, torch; sys.exit(not torch.cuda.is_available())"
    return subprocess.run([sys.executable, "-c", probe], check=False).returncode == 0


@contextmanager
def _on_device(job: Job, threads: int) -> Iterator[str]:
    """Set `job.device`, and yield the hardware's name."""
    import torch

    torch.set_num_threads(threads)
    cards = visible_cards() if job.step.context["use_gpu"] else []
    if not cards:
        if job.step.context.get("needs_gpu"):
            raise UserError(NO_GPU)
        tune_cpu()
        cause = "no GPU is visible" if job.step.context["use_gpu"] else "use_gpu is off"
        job.say(f"{cause}: running on the CPU")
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
