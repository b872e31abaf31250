"""Whole runs with `step_mode: recorded`, against the same runs eagerly."""

import os
import signal
import sys

import pytest
from shortcuts import last_text_task_cut
from support import (
    BRIEF_TEXT,
    CATALOG,
    assert_most_replay,
    build,
    checksums,
    compute,
    lineage,
    read_csv,
    text_config,
    vision_config,
)

from cl_core.errors import UserError
from cl_core.jobs.execute import execute
from cl_core.train import optimise

pytestmark = pytest.mark.shallow
SETTINGS = {
    text_config: BRIEF_TEXT | {"decision_epochs": 6},
    vision_config: {"epochs": 2, "adapter_epochs": 6, "decoder_steps": 6, "generator_steps": 6, "transfer_epochs": 6},
}


def config_of(folder, make, methods, mode, **settings):
    config = make(folder, methods, settings=SETTINGS[make] | settings | {"step_mode": mode})
    return config | {"output": str(folder / mode)}


def losses(agenda, method):
    curves = (curve for x in lineage(agenda, method).values() for curve in x["facts"].get("curves", {}).values())
    return [point["loss"] for curve in curves for point in curve[:6]]


def assert_all_replayed(agenda):
    stages = [x for x in map(agenda.store.record, agenda.store.ids()) if "curves" in x["facts"]]
    assert [(x["key"], x["warnings"]) for x in stages if x["facts"]["step_mode"] != "recorded"] == []
    assert all(x["facts"]["replays_checked"] for x in stages)


def some_and_all(family, *some):
    rest = [name for name in CATALOG.methods_of(family) if name not in some]
    return pytest.mark.parametrize("methods", [list(some), pytest.param(rest, marks=pytest.mark.slow)])


@some_and_all("vision", "pdr")
def test_recorded_image_methods_store_the_eager_files(tmp_path, methods):
    eager, recorded = (compute(config_of(tmp_path, vision_config, methods, mode)) for mode in ("eager", "recorded"))
    assert_all_replayed(recorded)
    assert checksums(recorded.store) == checksums(eager.store)


@some_and_all("text", "pcgr")
@last_text_task_cut("pets", 6)
def test_recorded_text_methods_have_the_eager_losses(tmp_path, methods):
    eager, recorded = (compute(config_of(tmp_path, text_config, methods, mode)) for mode in ("eager", "recorded"))
    assert_all_replayed(recorded)
    assert_most_replay(recorded.store)
    for method in methods:
        found, expected = losses(recorded, method), losses(eager, method)
        # DCL's z comes from another sampler, and pseudo-samples with it. Its first task has none of those.
        assert found == pytest.approx(expected, rel=0.3 if method == "dcl" else 0.01)
        assert found[:6] == pytest.approx(expected[:6], rel=0.1 if method == "dcl" else 0.01)


@pytest.mark.parametrize(("make", "method"), [(text_config, "lamol_t"), (vision_config, "lwf")])
@pytest.mark.slow
def test_the_gpus_path_gives_the_emulations_files(tmp_path, request, make, method):
    emulated = compute(config_of(tmp_path, make, [method], "recorded"))
    graphs = request.getfixturevalue("simulated_graphs")
    captured = compute(config_of(tmp_path, make, [method], "recorded") | {"output": str(tmp_path / "captured")})
    assert checksums(captured.store) == checksums(emulated.store)
    assert graphs.replays > 10


@pytest.mark.parametrize(
    ("make", "method", "settings"), [(text_config, "pcgr", {"dropout": 0.1}), (vision_config, "lwf", {"epochs": 3})]
)
@pytest.mark.slow
def test_a_recorded_run_resumes_exactly(tmp_path, monkeypatch, make, method, settings):
    config = config_of(tmp_path, make, [method], "recorded", **settings)
    unbroken, seed_stream, stops = compute(config), optimise.seed_stream, []

    def seed_and_interrupt(*parts):
        if parts[-2:] == (2, 0):
            os.kill(os.getpid(), signal.SIGTERM)
        seed_stream(*parts)

    def run_step(step, store, say):
        try:
            execute(step, store, say)
        except UserError:
            stops.append(step.id)
            execute(step, store, say)

    monkeypatch.setattr(optimise, "seed_stream", seed_and_interrupt)
    resumed = compute(config | {"output": str(tmp_path / "resumed")}, run_step)
    assert len(stops) == 2 and checksums(resumed.store) == checksums(unbroken.store)


PLUG_IN = """
from cl_core.text.method import TextMethod


class Shrink(TextMethod):
    def loss(self, lesson, batch):
        pairs = zip(self.parameters(), lesson.teacher.parameters())
        distance = sum((now - old).square().sum() for now, old in pairs) * batch.share
        return {"loss": self.lm.mean_loss(batch, "answer") + 0.1 * distance}


class Counting(TextMethod):
    steps = 0

    def step_inputs(self, lesson, batch):
        self.steps += 1
        return {}

    def loss(self, lesson, batch):
        lesson.step_inputs(batch.fixed())
        return {"loss": self.lm.mean_loss(batch, "answer") * (-1 if self.steps > 9 else 1)}


class Boasting(Counting):
    pass
"""
MANIFEST = """
text:
  shrink: {doc: x, part: {class: recording_lab.own.Shrink, first_task: finetune, recordable: true}}
  counting: {doc: x, part: {class: recording_lab.own.Counting, first_task: finetune}}
  boasting: {doc: x, part: {class: recording_lab.own.Boasting, first_task: finetune, recordable: true}}
"""


@pytest.fixture
def lab(tmp_path_factory, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (package := tmp_path_factory.getbasetemp() / "recording_lab").mkdir(exist_ok=True)
    (package / "own.py").write_text(PLUG_IN)
    (package / "methods.yaml").write_text(MANIFEST)
    return {"plugins": [str(package)]}


def test_a_plug_in_is_recorded_if_it_says_so_and_a_wrong_replay_reaches_no_table(tmp_path, lab, auto_records):
    methods = ["shrink", "counting", "boasting"]
    configs = [
        config_of(tmp_path, text_config, methods, mode, epochs=6, batch_size=12) | lab for mode in ("eager", "auto")
    ]
    eager, recorded = map(compute, configs)
    for method in methods:
        assert losses(recorded, method) == pytest.approx(losses(eager, method), rel=1e-3)
    tables = build(configs[1])
    columns = ("step_mode", "replays_checked", "replays_rejected")
    runs = {row["method"]: [row[name] for name in columns] for row in read_csv(tables / "runs.csv")}
    # Each task has 12 steps of one shape, of which the 4th and the last are checked.
    assert runs == {"shrink": ["recorded", "4", "0"], "counting": ["eager", "2", "0"], "boasting": ["eager", "2", "1"]}
    [warning] = [row for row in read_csv(tables / "warnings.csv") if "eagerly" in row["warning"]]
    assert warning["method"] == "boasting" and "was rejected, because loss is off by" in warning["warning"]


def test_when_recording_is_asked_for_a_plug_in_says_why_not_and_a_wrong_replay_stops(tmp_path, lab):
    tables = build(config_of(tmp_path, text_config, ["counting"], "recorded", epochs=6, batch_size=12) | lab)
    assert "Counting runs eagerly (without CUDA graphs), because its `part` does not say `recordable: true`" in str(
        read_csv(tables / "warnings.csv")
    )
    with pytest.raises(UserError, match="was rejected"):
        compute(config_of(tmp_path, text_config, ["boasting"], "recorded", epochs=6, batch_size=12) | lab)


def test_after_a_rejection_the_job_goes_on_from_its_last_save(tmp_path, auto_records, simulated_graphs):
    def run(mode):
        config, said = config_of(tmp_path, vision_config, ["finetune"], mode, epochs=3, save_every_seconds=0), []
        config["studies"]["s"]["stop_after"] = 1
        return compute(config, lambda step, store, say: execute(step, store, said.append)), said

    # With the checks before each save, the eighth replay is in step 9.
    simulated_graphs.replay = lambda trace: simulated_graphs.replays < 8 and trace.launch({})
    (eager, _), (recorded, said) = run("eager"), run("auto")
    assert checksums(recorded.store) == checksums(eager.store)
    assert [line for line in said if line.startswith("resuming")] == ["resuming train after step 8 of 24"]
