import pytest


@pytest.fixture(autouse=True, scope="session")
def scratch_folder(tmp_path_factory):
    """Planning in this process must not write into the checkout."""
    with pytest.MonkeyPatch.context() as patch:
        folder = tmp_path_factory.mktemp("scratch")
        for module in ("vision.planning.images", "text.planning.tokens", "launch.planned", "vision.tools.forgetting"):
            patch.setattr(f"cl_core.{module}.SCRATCH_FOLDER", folder)
        yield


@pytest.fixture(autouse=True, scope="session")
def one_thread():
    """Jobs run on one thread, and two test processes share two cores."""
    import torch

    torch.set_num_threads(1)
