import pytest

LONGEST = [
    "test_tutorial",
    "test_same_result",
    "test_clusters",
    "test_on_a_second_device",
    "test_nearest_embedding",
    "test_paper_twin",
    "test_every_method",
    "test_recorded_studies",
    "test_release",
    "test_going_on",
    "test_instruction_models",
    "test_released",
    "test_new_method",
    "test_faults",
    "test_probes",
    "test_language_model",
    "test_published_mnist",
    "test_workflow",
    "test_trackers",
    "test_state_machine",
    "test_display",
    "test_habits",
    "test_compiling",
    "test_debugging",
]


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
