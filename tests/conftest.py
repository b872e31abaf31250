from contextlib import nullcontext

import pytest
from shortcuts import shallow_resnets, uncounted

from cl_core.garbage import spare_full_collections

LONGEST = [
    "test_tutorial",
    "test_on_a_second_device",
    "test_same_result",
    "test_every_method",
    "test_clusters",
    "test_recorded_studies",
    "test_release",
    "test_going_on",
    "test_paper_twin",
    "test_nearest_embedding",
    "test_released",
    "test_probes",
    "test_faults",
    "test_published_mnist",
    "test_workflow",
    "test_display",
    "test_habits",
    "test_instruction_models",
    "test_new_method",
    "test_language_model",
    "test_rank_faults",
    "test_fast_paths",
    "test_compiling",
    "test_state_machine",
    "test_trackers",
    "test_debugging",
    "test_third_family",
]


def pytest_configure():
    spare_full_collections()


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


@pytest.fixture(autouse=True, scope="module")
def operations(request):
    """Jobs in other processes always count them."""
    with nullcontext() if request.node.get_closest_marker("counted") else uncounted():
        yield


@pytest.fixture(autouse=True, scope="module")
def depth(request):
    with shallow_resnets() if request.node.get_closest_marker("shallow") else nullcontext():
        yield


@pytest.fixture(autouse=True, scope="module")
def unpainted_report(request):
    """Painting the report's own figures takes longer than most of these studies train. tests/report looks at them."""
    from cl_core.report.figures.drawing import Drawing
    from cl_core.report.page.section import DPI

    encoded = Drawing.encoded
    with pytest.MonkeyPatch.context() as patch:
        if request.path.parent.name != "report":
            patch.setattr(Drawing, "encoded", lambda *given: b"" if given[2:] == (DPI,) else encoded(*given))
        yield


def pytest_collection_modifyitems(items):
    """The longest files go first, so that neither test process is left alone with one at the end."""
    items.sort(key=lambda item: LONGEST.index(item.path.stem) if item.path.stem in LONGEST else len(LONGEST))
