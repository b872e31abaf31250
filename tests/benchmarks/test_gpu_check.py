import math
import os
import sys
import time

import pytest
from gpu_check.pack import lacking
from gpu_check.parts import unpack, write_parts
from gpu_check.run import GOAL_SECONDS, cell_config, run_until
from support import ROOT

from cl_core.config.load import load_project
from cl_core.plan.planner import make_plan


def test_it_carries_every_library_but_torch_and_those_that_the_machine_has_in_range():
    everything = lacking("3.12", {})
    assert {"transformers", "huggingface-hub", "snakemake", "pydantic-core", "pytest"} < set(everything)
    assert not [name for name in everything if name.startswith(("torch", "nvidia", "triton"))]
    assert set(everything) - set(lacking("3.12", {"transformers": "5.17.0", "jinja2": "3.1.6"})) == {"jinja2"}


def test_parts_have_the_size_asked_for_and_a_missing_one_is_named(tmp_path):
    (source := tmp_path / "source").mkdir()
    (source / "data").write_bytes(content := os.urandom(2500))
    _, *parts = write_parts({"libraries": source}, tmp_path / "carry", 1000)
    assert [part.stat().st_size for part in parts[:-1]] == [1000, 1000]
    second, target = parts[1].rename(tmp_path / "late"), tmp_path / "there"
    with pytest.raises(SystemExit, match=r"missing .*: part-001"):
        unpack(tmp_path / "carry", target, target / "libraries")
    second.rename(parts[1])
    unpack(tmp_path / "carry", target, target / "libraries")
    assert (target / "libraries/data").read_bytes() == content


def test_at_the_time_limit_the_work_is_asked_to_stop_and_its_output_is_kept(tmp_path):
    command = ["bash", "-c", "trap 'echo saved; exit' TERM; echo begun; while true; do sleep 0.05; done"]
    assert run_until(time.monotonic() + 1, command, tmp_path / "log")["outcome"] == "out of time"
    assert {"begun", "saved"} <= set((tmp_path / "log").read_text().split())
    assert run_until(math.inf, [sys.executable, "-c", "1 / 0"], tmp_path / "log")["outcome"] == "failed"


@pytest.mark.parametrize("cell", GOAL_SECONDS)
def test_each_cell_plans(cell, tmp_path):
    plan = make_plan(load_project(ROOT, [ROOT / file for file in cell_config(cell)], {"output": str(tmp_path)}))
    tasks = {len(run.tasks) for study in plan.studies.values() for run in study.runs}
    assert tasks == {"quickstart": {3, 4}, "cifar100": {10}, "pcgr": {12}}[cell]
