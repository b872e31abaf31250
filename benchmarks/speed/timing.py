"""Times several versions of one piece of work in turn, so that a busy machine slows all alike."""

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
    """Each takes the number of the round. Those of a training step return how many steps they took."""
    rounds: int
    eager: Callable[[int], object] | None = None
    """Given for a training step: as release 0.2.0 took it. Such a case warms up, and its arithmetic is counted."""
    warm_ups: int = 1
    goal_s: float | None = None
    """On one H100."""


def seconds(work: Callable[[int], object], number: int, device: str) -> float:
    started = time.perf_counter()
    steps = work(number)
    if device != "cpu":
        torch.cuda.synchronize()
    return (time.perf_counter() - started) / (steps if isinstance(steps, int) else 1)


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
    versions = {"plain_s": case.plain, "ours_s": case.ours} | ({"eager_s": case.eager} if case.eager else {})
    started = time.perf_counter()
    if case.eager:
        for work in (case.plain, case.eager, *[case.ours] * case.warm_ups):
            seconds(work, 0, device)
    warm_up = time.perf_counter() - started
    times: dict[str, list[float]] = {name: [] for name in versions}
    for number in range(1, 1 + case.rounds):
        for name, work in versions.items():
            times[name].append(seconds(work, number, device))
    times["speedup"] = [a / b for a, b in zip(times["plain_s"], times["ours_s"], strict=True)]
    row: dict[str, Any] = {name: median(values) for name, values in times.items()} | {
        "goal_s": case.goal_s,
        "spread": {name: [min(values), max(values)] for name, values in times.items()},
        "rounds": case.rounds,
        "device": torch.cuda.get_device_name(device) if device != "cpu" else torch.cpu.get_capabilities()["cpu_name"],
        "threads": torch.get_num_threads(),
        "work": case.work,
    }
    if case.eager:
        with FlopCounterMode(display=False) as counter:
            steps = case.eager(1)
        assert isinstance(steps, int)
        operations, peak = counter.get_total_flops() / steps, matmul_peak(device)
        row |= {"gflop": operations / 1e9, "peak_gflops": peak / 1e9, "warm_up_s": warm_up}
        row["share_of_peak"] = operations / row["ours_s"] / peak
    return row
