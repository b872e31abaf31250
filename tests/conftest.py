import pytest


@pytest.fixture(autouse=True, scope="session")
def one_thread():
    """Jobs run on one thread, and two test processes share two cores."""
    import torch

    torch.set_num_threads(1)
