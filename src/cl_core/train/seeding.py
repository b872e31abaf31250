"""Random streams. Each comes from the run's seed, a task and a purpose, never from other settings or scheduling."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import numpy as np

from cl_core.config.parts import PartSetting
from cl_core.jobs.streams import restoring_generators, seed_generators, stream_seed


def numpy_stream(*parts: object) -> np.random.RandomState:
    # RandomState's sequences are frozen across NumPy releases. Generator's are not.
    return np.random.RandomState(stream_seed(*parts) % 2**32)


def seed_stream(*parts: object) -> None:
    """NumPy's and Python's global generators are seeded along with it."""
    seed_generators(stream_seed(*parts))


def own_stream(device: str, *parts: object) -> AbstractContextManager[None]:
    """Seed inside the block, and leave the streams around it as they were."""
    return _seeded(device, stream_seed(*parts))


def as_first_built(part: PartSetting, seed: int) -> AbstractContextManager[None]:
    """A plug-in may draw into a plain attribute, which is not stored. So loading repeats the draws from their seed."""
    import torch

    return _seeded("cuda" if torch.cuda.is_initialized() else "cpu", seed) if part.code else nullcontext()


@contextmanager
def _seeded(device: str, seed: int) -> Iterator[None]:
    with restoring_generators(device):
        seed_generators(seed)
        yield
