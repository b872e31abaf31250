"""Whole runs with `step_mode: recorded`, against the same runs eagerly."""

import os
import signal
import sys

import pytest
from support import CATALOG, build, checksums, compute, lineage, read_csv, text_config, vision_config

from cl_core.errors import UserError
from cl_core.jobs.execute import execute
from cl_core.train import optimise

SETTINGS = {
    text_config: {"epochs": 14, "decision_epochs": 6, "top_k": 2, "replay_ratio": 1},
    vision_config: {"epochs": 3, "adapter_epochs": 6, "decoder_steps": 6, "generator_steps": 6, "transfer_epochs": 6},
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
    assert all(x["facts"]["replays"] for x in stages)


def some_and_all(family, *some):
    rest = [name for name in CATALOG.methods_of(family) if name not in some]
    return pytest.mark.parametrize("methods", [list(some), pytest.param(rest, marks=pytest.mark.slow)])


@some_and_all("vision", "pdr")
def test_recorded_image_methods_store_the_eager_files(tmp_path, methods):
    eager, recorded = (compute(config_of(tmp_path, vision_config, methods, mode)) for mode in ("eager", "recorded"))
    assert_all_replayed(recorded)
    assert checksums(recorded.store) == checksums(eager.store)


@some_and_all("text", "pcgr")
def test_recorded_text_methods_have_the_eager_losses(tmp_path, methods):
    eager, recorded = (compute(config_of(tmp_path, text_config, methods, mode)) for mode in ("eager", "recorded"))
    assert_all_replayed(recorded)
    for method in methods:
        # DCL's z comes from another sampler, and pseudo-samples with it.
        assert losses(recorded, method) == pytest.approx(losses(eager, method), rel=0.3 if method == "dcl" else 0.01)


@pytest.mark.parametrize(("make", "method"), [(text_config, "lamol_t"), (vision_config, "lwf")])
@pytest.mark.slow
def test_the_gpus_path_gives_the_emulations_files(tmp_path, request, make, method):
    emulated = compute(config_of(tmp_path, make, [method], "recorded"))
    graphs = request.getfixturevalue("simulated_graphs")
    captured = compute(config_of(tmp_path, make, [method], "recorded") | {"output": str(tmp_path / "captured")})
    assert checksums(captured.store) == checksums(emulated.store)
    assert graphs.replays > 10


@pytest.mark.parametrize(
    ("make", "method", "settings"), [(text_config, "pcgr", {"dropout": 0.1}), (vision_config, "lwf", {})]
)
@pytest.mark.slow
def test_a_recorded_run_resumes_exactly(tmp_path, monkeypatch, make, method, settings):
    config = config_of(tmp_path, make, [method], "recorded", **settings)
    unbroken, seed_torch, stops = compute(config), optimise.seed_torch, []

    def seed_and_interrupt(*parts):
        if parts[-2:] == (2, 0):
            os.kill(os.getpid(), signal.SIGTERM)
        seed_torch(*parts)

    def run_step(step, store, say):
        try:
            execute(step, store, say)
        except UserError:
            stops.append(step.id)
            execute(step, store, say)

    monkeypatch.setattr(optimise, "seed_torch", seed_and_interrupt)
    resumed = compute(config | {"output": str(tmp_path / "resumed")}, run_step)
    assert len(stops) == 2 and checksums(resumed.store) == checksums(unbroken.store)


PLUG_IN = """
from cl_core.text.method import TextMethod
from cl_core.text.methods.pcgr import Pcgr


class Shrink(TextMethod):
    def loss(self, lesson, batch):
        pairs = zip(self.parameters(), lesson.teacher.parameters())
        distance = sum((now - old).square().sum() for now, old in pairs) * batch.share
        return {"loss": self.lm.mean_loss(batch, "answer") + 0.1 * distance}


class OverPositions(TextMethod):
    def loss(self, lesson, batch):
        drift = (self.lm.states(batch) - lesson.teacher.lm.states(batch)).square().mean()
        return {"loss": self.lm.mean_loss(batch, "answer") + drift}


class Annealed(TextMethod):
    def loss(self, lesson, batch):
        return {"loss": self.lm.mean_loss(batch, "answer") * (2 if lesson.progress > 0.3 else 1)}


class MeanPooled(Pcgr):
    def __init__(self, lm, settings):
        super().__init__(lm, settings, latent_hidden=8)

    def pool(self, states, members):
        return states.mean(dim=0).expand(len(members), -1)
"""
MANIFEST = """
text:
  shrink: {doc: x, part: {class: recording_lab.own.Shrink, first_task: finetune}}
  over_positions: {doc: x, part: {class: recording_lab.own.OverPositions, first_task: finetune}}
  annealed: {doc: x, part: {class: recording_lab.own.Annealed, first_task: finetune}}
  mean_pooled: {doc: x, part: {class: recording_lab.own.MeanPooled, uses: [latent]}}
"""


def test_text_plug_ins_are_recorded_only_where_padding_cannot_reach_them(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (package := tmp_path / "recording_lab").mkdir()
    (package / "own.py").write_text(PLUG_IN)
    (package / "methods.yaml").write_text(MANIFEST)
    reasons = {"over_positions": "positions, whose number changes (own.py, line 15)", "annealed": "`lesson.progress`"}
    reasons |= {"mean_pooled": "MeanPooled overrides `pool` of Pcgr"}
    methods = ["shrink", *reasons]
    configs = [config_of(tmp_path, text_config, methods, mode, epochs=6) for mode in ("eager", "recorded")]
    eager, recorded = (compute(config | {"plugins": [str(package)]}) for config in configs)
    for method in methods:
        assert losses(recorded, method) == pytest.approx(losses(eager, method), rel=1e-3)
    tables = build(configs[1] | {"plugins": [str(package)]})
    modes = {row["method"]: row["step_mode"] for row in read_csv(tables / "runs.csv")}
    assert modes == {"shrink": "recorded"} | dict.fromkeys(reasons, "eager")
    warned = {row["method"]: row["warning"] for row in read_csv(tables / "warnings.csv") if "eagerly" in row["warning"]}
    assert warned.keys() == reasons.keys() and all(reasons[method] in warned[method] for method in reasons), warned
