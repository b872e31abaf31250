"""Times two versions of one piece of work in turn, so that a busy machine slows both alike."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median
from typing import Any

import torch
from torch.utils.flop_counter import FlopCounterMode


@dataclass(frozen=True)
class Case:
    work: str
    plain: Callable[[int], object]
    ours: Callable[[int], object]
    """Each takes the number of the round, and does the same work as the other in it."""
    rounds: int
    is_training_step: bool = False
    """It gets a round to warm up, and its arithmetic is counted."""


def seconds(work: Callable[[int], object], number: int, device: str) -> float:
    started = time.perf_counter()
    work(number)
    if device != "cpu":
        torch.cuda.synchronize()
    return time.perf_counter() - started


def matmul_peak(device: str) -> float:
    """The best rate of a large fp32 matrix product, in operations per second.

    The product is also written as a 1x1 convolution, which goes to another library, and on some CPUs a faster one.
    """
    size = 2048 if device == "cpu" else 8192
    matrix = torch.randn(size, size, device=device)
    maps, kernels = matrix.view(-1, 8, 8, size).permute(0, 3, 1, 2), matrix[:, :, None, None]
    ways = [lambda _: matrix @ matrix, lambda _: torch.conv2d(maps, kernels)]
    return 2 * size**3 / min(seconds(way, number, device) for number in range(8) for way in ways)


def measure(case: Case, device: str) -> dict[str, Any]:
    if case.is_training_step:
        seconds(case.plain, 0, device)
        seconds(case.ours, 0, device)
    plain, ours = [], []
    for number in range(case.rounds):
        plain.append(seconds(case.plain, number, device))
        ours.append(seconds(case.ours, number, device))
    ratios = [a / b for a, b in zip(plain, ours, strict=True)]
    row = {
        "plain_s": median(plain),
        "ours_s": median(ours),
        "speedup": median(ratios),
        "spread": {name: [min(x), max(x)] for name, x in (("plain_s", plain), ("ours_s", ours), ("speedup", ratios))},
        "rounds": case.rounds,
        "device": torch.cuda.get_device_name(device) if device != "cpu" else torch.cpu.get_capabilities()["cpu_name"],
        "threads": torch.get_num_threads(),
        "work": case.work,
    }
    if case.is_training_step:
        with FlopCounterMode(display=False) as counter:
            case.ours(0)
        operations, peak = counter.get_total_flops(), matmul_peak(device)
        row |= {"gflop": operations / 1e9, "peak_gflops": peak / 1e9, "share_of_peak": operations / ours[0] / peak}
    return row
