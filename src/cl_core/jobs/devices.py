"""Leases cards to a job, or tunes the CPU for it. Snakemake's `gpu` resource counts jobs, and assigns no device."""

import ctypes
import itertools
import os
import platform
import re
import resource
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from operator import attrgetter
from pathlib import Path

from filelock import FileLock, Timeout

NVIDIA_DRIVER = Path("/proc/driver/nvidia/version")
LARGEST_KEPT_BLOCK = 32 * 2**20
LARGEST_KEPT_BLOCK_IF_SHARDED = 2**20
"""The holes that gathered layers leave in the heap would take all that sharding saves."""
RESET_PEAK_RSS = "5"


def visible_cards() -> list[str]:
    """The UUIDs of the cards that torch can use, in its order. A scheduler's device list is obeyed, never edited."""
    import torch

    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    return [str(torch.cuda.get_device_properties(index).uuid) for index in range(count)]


def gpu_fault() -> str | None:
    """Why this machine's cards cannot serve, if it has any."""
    import torch

    cure = (
        f"Install a build of torch that suits it (this is {torch.__version__}), as docs/explanation/gpus.md explains."
    )
    if not torch.cuda.is_available():
        if not torch.version.cuda:
            return f"this build of torch cannot use the GPU. {cure}" if NVIDIA_DRIVER.exists() else None
        try:
            torch.cuda.init()
        except RuntimeError as error:
            if "too old" in str(error) or "insufficient" in str(error):
                return f"the NVIDIA driver is too old for CUDA {torch.version.cuda}. Update it, or: {cure}"
        return None
    oldest = min((int(re.sub(r"\D", "", name)) for name in torch.cuda.get_arch_list() if "sm_" in name), default=0)
    for card in map(torch.cuda.get_device_properties, range(torch.cuda.device_count())):
        if (own := 10 * card.major + card.minor) < oldest:
            return f"{card.name} is an sm_{own} card, and this torch needs sm_{oldest} or newer. {cure}"
    return None


@contextmanager
def lease_cards(
    cards: Sequence[str], count: int, jobs_per_card: int, say: Callable[[str], None], folder: Path | None = None
) -> Iterator[list[int]]:
    """Wait for a slot on each of `count` cards, and yield their indices. The system frees a killed job's slots."""
    folder = folder or Path(tempfile.gettempdir()) / f"cl-core-cards-{os.getuid()}"
    folder.mkdir(exist_ok=True)
    for attempt in itertools.count():
        with ExitStack() as held:
            # One job chooses at a time, and takes all or none, so that two cannot hold half each.
            with FileLock(folder / "choosing.lock"):
                if len(indices := _free_slots(cards, count, jobs_per_card, folder, held)) < count:
                    held.close()
            if len(indices) == count:
                yield indices
                return
        if not attempt:
            say("waiting for a free GPU" if count == 1 else f"waiting for {count} free GPUs")
        time.sleep(0.2)


def _free_slots(cards: Sequence[str], count: int, jobs_per_card: int, folder: Path, held: ExitStack) -> list[int]:
    indices: list[int] = []
    # Every card gets one job before any gets a second.
    for slot, (index, card) in itertools.product(range(jobs_per_card), enumerate(cards)):
        if len(indices) < count and index not in indices:
            with suppress(Timeout):
                held.enter_context(FileLock(folder / f"{card}-{slot}.lock", timeout=0))
                indices.append(index)
    return indices


def reset_peak(device: str) -> None:
    """Short steps share a process, and each has a peak of its own."""
    if device != "cpu":
        import torch

        torch.cuda.reset_peak_memory_stats(device)
        return
    with suppress(OSError):  # Only Linux has it.
        Path("/proc/self/clear_refs").write_text(RESET_PEAK_RSS)


def peak_bytes(device: str) -> int:
    """The most held since `reset_peak`: tensors on a GPU, or else host memory, the libraries' included."""
    if device != "cpu":
        import torch

        return torch.cuda.max_memory_allocated(device)
    with suppress(OSError, IndexError):
        return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


@contextmanager
def sound_kernels() -> Iterator[None]:
    """Turn off TF32 and cuDNN's attention, and leave both as they were for a program that called us.

    TF32 keeps 10 bits of an "fp32" number. That attention gives NaN gradients at some widths (pytorch#196678).
    """
    import torch
    from torch.backends import cuda, cudnn

    # torch has one flag for each operator, and two older ones that can be read only while they agree with those.
    names = ("cuda.matmul", "cudnn.conv", "cudnn.rnn", "mkldnn.matmul", "mkldnn.conv", "mkldnn.rnn")
    operators = attrgetter(*names)(torch.backends)
    precisions, attention = [x.fp32_precision for x in operators], cuda.cudnn_sdp_enabled()
    products, convolutions = "highest", True
    with suppress(RuntimeError):
        products = torch.get_float32_matmul_precision()
    with suppress(RuntimeError):
        convolutions = cudnn.allow_tf32

    def set_flags(products: str, convolutions: bool, precisions: Sequence[str], attention: bool) -> None:
        torch.set_float32_matmul_precision(products)
        cudnn.allow_tf32 = convolutions
        for operator, precision in zip(operators, precisions, strict=True):
            operator.fp32_precision = precision
        cuda.enable_cudnn_sdp(attention)

    set_flags("highest", False, ["ieee"] * len(operators), False)
    try:
        yield
    finally:
        set_flags(products, convolutions, precisions, attention)


def tune_cpu(is_sharded: bool = False) -> None:
    import torch

    # Subnormal numbers, which decayed weights and sharp softmaxes produce, slow a CPU many times over.
    torch.set_flush_denormal(True)
    # glibc hands each step's tensors back to the system, and faulting them in again takes a tenth of the time.
    # The largest must still go back. Their holes in the heap are seldom used again, so it would grow with every step.
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        ctypes.CDLL(None).mallopt(trim_threshold, 2**31 - 1)
        ctypes.CDLL(None).mallopt(mmap_threshold, LARGEST_KEPT_BLOCK_IF_SHARDED if is_sharded else LARGEST_KEPT_BLOCK)
