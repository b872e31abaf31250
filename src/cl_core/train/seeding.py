"""Random streams. Each comes from the run's seed, a task and a purpose, never from other settings or scheduling."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from cl_core.files import digest


def stream_seed(*parts: object) -> int:
    return int(digest(parts)[:15], 16)


def numpy_stream(*parts: object) -> np.random.RandomState:
    # RandomState's sequences are frozen across NumPy releases. Generator's are not.
    return np.random.RandomState(stream_seed(*parts) % 2**32)


def seed_torch(*parts: object) -> None:
    import torch

    seed = stream_seed(*parts)
    torch.default_generator.manual_seed(seed)
    if torch.cuda.is_initialized():
        torch.cuda.manual_seed(seed)


@contextmanager
def own_stream(device: str, *parts: object) -> Iterator[None]:
    """Seed torch inside the block, and leave the stream around it as it was."""
    import torch

    with torch.random.fork_rng(devices=[] if device == "cpu" else [device]):
        seed_torch(*parts)
        yield
