"""Puts a job on a card, or on the CPU."""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import NamedTuple

from cl_core.errors import UserError
from cl_core.jobs.devices import gpu_fault, lease_cards, tune_cpu, visible_cards
from cl_core.jobs.job import AnyJob

NO_GPU = "no GPU is visible."
ALLOW_CPU = "On a CPU this could take months. To run it anyway, add `--config allow_cpu=true`."


class Cards(NamedTuple):
    memories: list[int]
    """In bytes."""
    why_none: str


def cards_here() -> Cards:
    """It asks in a process of its own, which keeps torch out of the scheduler's."""
    done = subprocess.run([sys.executable, "-P", "-m", __name__], check=False, stdout=subprocess.PIPE, text=True)
    return Cards([], NO_GPU) if done.returncode else Cards(*json.loads(done.stdout.splitlines()[-1]))


def _describe_cards() -> None:
    import torch

    count = 0 if (fault := gpu_fault()) else len(visible_cards())
    memories = [torch.cuda.get_device_properties(index).total_memory for index in range(count)]
    print(json.dumps([memories, "" if count else fault or NO_GPU]))


def too_few_cards(wanted: int, visible: int) -> str:
    shown = f"{visible} GPU{'s' * (visible > 1)}"
    return f"`devices_per_job` is {wanted}, and this machine shows {shown}. Lower it. A job cannot span machines."


@contextmanager
def leased(job: AnyJob) -> Iterator[list[int]]:
    """The indices of the job's cards. There are none if it runs on the CPU."""
    context = job.step.context
    fault = gpu_fault() if context.use_gpu else None
    if cards := visible_cards() if context.use_gpu and not fault else []:
        if len(cards) < job.step.devices:
            raise UserError(too_few_cards(job.step.devices, len(cards)))
        with lease_cards(cards, job.step.devices, job.resources.jobs_per_gpu, job.say) as indices:
            yield indices
        return
    if context.needs_gpu:
        raise UserError(f"{fault or NO_GPU} {ALLOW_CPU}")
    cause = "no GPU is visible" if context.use_gpu else "use_gpu is off"
    job.say(f"warning: running on the CPU, since {fault}" if fault else f"{cause}: running on the CPU")
    yield []


@contextmanager
def on_device(job: AnyJob, threads: int) -> Iterator[str]:
    with leased(job) as cards, placed(job, threads, cards[0] if cards else None) as hardware:
        yield hardware


@contextmanager
def placed(job: AnyJob, threads: int, card: int | None) -> Iterator[str]:
    """Set `job.device`, and yield the hardware's name."""
    import torch

    from cl_core.jobs.cpu_products import fastest_products

    torch.set_num_threads(threads)
    if card is None:
        tune_cpu(job.step.devices > 1 and job.step.context.resources.sharded)
        with fastest_products() if job.step.has_large_layers else nullcontext():
            yield "CPU"
        return
    torch.cuda.set_device(card)
    job.device = f"cuda:{card}"
    name = torch.cuda.get_device_name(card)
    job.say(f"running on {job.device} ({name})")
    try:
        yield name
    except torch.OutOfMemoryError:
        raise UserError(
            f"{name} ran out of memory. Lower `jobs_per_gpu`, or raise `devices_per_job`. For text, set "
            "`activation_checkpointing: true` or lower `micro_batch_size`, and on several devices set `sharded: true`. "
            "For images, lower `batch_size` and `decoder_batch_size`. `step_mode: eager` also needs less."
        ) from None


if __name__ == "__main__":
    _describe_cards()
