"""Snakemake's own options do what a user of Snakemake expects, and claim nothing false."""

import re
from pathlib import Path

import pytest
from support import agenda_of, contents, jobs_of, run_jobs, snakemake, vision_config

from cl_core.launch.flags import CommandOptions
from cl_core.launch.planned import PlannedAgenda


@pytest.fixture
def config(tmp_path):
    return vision_config(tmp_path, ["finetune"], settings={"epochs": 1})


def drawn(config, *words):
    """The number of jobs, and of those that need not run."""
    nodes = re.findall(r"\[label = .*", snakemake(config, *words, "dot"))
    return len(nodes), sum("dashed" in node for node in nodes)


def test_graphs_show_finished_steps_and_forcing_counts_them_as_pending(config):
    store = run_jobs(agenda_of(config)).store
    before = contents(store.root)
    assert drawn(config, "--dag") == (10, 8) and drawn(config, "--forceall", "--dag") == (10, 0)
    forced = jobs_of(config, "-n", "--forcerun", "train_encoder")
    assert (forced["train_encoder"], forced["evaluate_vision"], forced["prepare_images"]) == (2, 2, 0)
    refusal = snakemake(config, "--forceall", check=False)
    assert "--forceall would delete 6 finished steps" in refusal and "Tables:" not in refusal
    assert contents(store.root) == before


def test_forcing_deletes_nothing_that_cannot_be_made_again(config):
    other = config | {"run": ["t"], "studies": {"t": config["studies"]["s"] | {"methods": ["lwf"]}}}
    store = run_jobs(agenda_of(other)).store
    for file in store.root.glob("train_encoder/lwf-*/step.json"):
        file.write_text(file.read_text().replace('"format": 2', '"format": 2, "saved": true'))
    before = contents(store.root)
    with pytest.raises(SystemExit, match=r"cannot make it again\. Nothing was deleted"):
        PlannedAgenda(agenda_of(config).plan, CommandOptions(forced=["train_encoder"])).start(local=False)
    assert contents(store.root) == before


@pytest.mark.slow
def test_stages_until_touch_and_a_real_forcerun(config):
    assert "--touch cannot make a step" in snakemake(config, "--touch", check=False)
    assert "2/2 steps" in snakemake(config, target="prepare_images")
    assert "2/2 steps" in snakemake(config, "--until", "train_encoder") and drawn(config, "--rulegraph")[0] == 7
    assert sorted(step.kind for step in agenda_of(config).pending.values()) == ["evaluate_vision"] * 2
    assert (
        "Tables:" in snakemake(config) and "Tables:" in snakemake(config) and "Tables:" not in snakemake(config, "-n")
    )
    assert "Tables:" not in snakemake(config, target="nonsense", check=False)

    store, table = agenda_of(config).store, Path(config["output"], "tables/s/scores.csv")
    times, scores = {step: store.record(step)["finished"] for step in store.ids()}, table.read_bytes()
    assert "4/4 steps" in snakemake(config, "--forcerun", "train_encoder")
    assert all((store.record(step)["finished"] > at) != step.startswith("prepare") for step, at in times.items())
    assert table.read_bytes() == scores
