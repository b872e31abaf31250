"""The global random generators of torch, NumPy and Python, which are always seeded and restored together."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from cl_core.files import digest
from cl_core.store.steps import AnyStep


def stream_seed(*parts: object) -> int:
    return int(digest(parts)[:15], 16)


def seed_generators(seed: int) -> None:
    import torch

    torch.default_generator.manual_seed(seed)
    if torch.cuda.is_initialized():
        torch.cuda.manual_seed(seed)
    # The high bits, since torch on a CPU and `numpy_stream` start the same algorithm from the low ones.
    np.random.seed(seed >> 28)
    random.seed(seed)


def seed_job(step: AnyStep) -> None:
    """For whatever draws before the step seeds a stream of its own."""
    settings = step.settings
    seed_generators(stream_seed(settings.get("seed"), settings.get("task"), step.kind))


@contextmanager
def restoring_generators(device: str = "cpu") -> Iterator[None]:
    """What is drawn inside the block does not move the streams around it."""
    import torch

    of_numpy, of_python = np.random.get_state(), random.getstate()
    try:
        with torch.random.fork_rng(devices=[] if device == "cpu" else [device]):
            yield
    finally:
        np.random.set_state(of_numpy)
        random.setstate(of_python)
