"""What a plug-in does to the update counts, or stops the job. The plug-ins are in tests/open_lab."""

import shutil

import pytest
import torch
from safetensors.torch import load_file
from support import CLASSES, ROOT, build, checksums, command, compute, lineage, read_csv, text_config, vision_config

from cl_core import api
from cl_core.errors import UserError
from cl_core.files import read_json

PLUGINS = {"plugins": [str(ROOT / "tests" / "open_lab")]}
PLAIN_SGD = {"encoder": "mlp", "width": 64, "head": "linear", "momentum": 0, "weight_decay": 0, "first_weight_decay": 0}


def config_of(folder, *methods, settings=None, **study):
    folder.mkdir(exist_ok=True)
    return vision_config(folder, methods, settings=PLAIN_SGD | (settings or {}), **study) | PLUGINS


def trained(agenda, method):
    return {step: x for step, x in lineage(agenda, method).items() if x["kind"] in ("train_encoder", "train_task")}


def weights(agenda, method):
    return load_file(agenda.store.file(list(trained(agenda, method))[-1], "weights.safetensors"))


def test_every_way_to_double_a_step_gives_the_weights_of_a_doubled_loss(tmp_path):
    ways = ["own_backward", "second_pass", "in_place", "assigned", "own_rate", "rate_in_a_hook"]
    agenda = compute(config_of(tmp_path, "plain", "doubled", *ways))
    expected = weights(agenda, "doubled")
    assert (expected["head.blocks.1.weight"] - weights(agenda, "plain")["head.blocks.1.weight"]).abs().max() > 0.01
    for way in ways:
        torch.testing.assert_close(weights(agenda, way), expected, msg=way)


@pytest.mark.parametrize(
    ("method", "message"),
    [
        ("written", "before_update"),
        ("written_unseen", "before_update"),
        ("detached", "has no gradient"),
        ("odd_hook", r"OddHook.update is a hook, so it takes \(self, lesson, step\)"),
        ("listing", r"`self.subspaces` was changed.*self.keep"),
        ("late_module", "`late.*`.*`add_task`"),
        ("tensor_in_memory", "cannot be stored as JSON"),
    ],
)
def test_work_that_would_be_dropped_stops_the_job(tmp_path, method, message):
    with pytest.raises(UserError, match=message):
        compute(config_of(tmp_path, method))


@pytest.mark.parametrize("method", ["stateful", "lbfgs", "sam", "latest", "projecting"])
@pytest.mark.slow
def test_state_of_any_kind_outlives_a_kill(tmp_path, monkeypatch, method):
    def config(folder):
        settings = {"save_every_seconds": 0}
        if method != "projecting":
            return config_of(folder, method, settings=settings, scores_per_task=3)
        folder.mkdir(exist_ok=True)
        return text_config(folder, [method], settings=settings | {"epochs": 3, "buffer_size": 7}) | PLUGINS

    unbroken = compute(config(tmp_path / "a"))
    monkeypatch.setenv("DIE_AT", "4")
    with pytest.raises(KeyboardInterrupt):
        compute(config(tmp_path / "b"))
    # It dies again unless it goes on behind that step.
    monkeypatch.setenv("DIE_AT", "3")
    resumed = compute(config(tmp_path / "b"))
    assert checksums(resumed.store) == checksums(unbroken.store)
    assert [x["facts"] for x in trained(resumed, method).values()] == [
        x["facts"] for x in trained(unbroken, method).values()
    ]


@pytest.mark.slow
def test_state_outlives_a_task_and_every_term_and_measure_is_plotted(tmp_path):
    figures = {"all": {"kind": "terms"}, "one": {"kind": "terms", "terms": "sharpness"}}
    folder = build(config_of(tmp_path, "stateful", "sam", figures=figures))
    state = [(x["task"], float(x["value"])) for x in read_csv(folder / "diagnostics.csv") if x["step"] == "2"]
    # 27 images make 4 steps. The first task has 4 epochs, and the second 2.
    assert dict(state) == {"calls": 24, "rank": 4, "steps": 24, "said": 24}
    plotted = {name: read_csv(folder.parents[1] / "figures/s" / f"{name}.csv") for name in figures}
    assert {row["name"] for row in plotted["all"]} == {"loss", "moved", "sharpness", "state"}
    assert len(plotted["one"]) == 24 and all(float(row["value"]) > 0 for row in plotted["one"])


def test_an_optimiser_that_needs_a_closure_trains_convolutions_too(tmp_path):
    agenda = compute(config_of(tmp_path, "lbfgs", settings={"encoder": "resnet18", "width": 8}, stop_after=1))
    [curve] = (x["facts"]["curves"]["train"] for x in trained(agenda, "lbfgs").values())
    assert curve[-1]["loss"] < curve[0]["loss"]


def test_a_policy_of_its_own_fills_the_buffer(tmp_path):
    agenda = compute(
        config_of(tmp_path, "latest", settings={"buffer_size": 27}, orders={"o": [CLASSES[:3], CLASSES[3:]]})
    )
    assert list(trained(agenda, "latest").values())[-1]["facts"]["buffered"] == dict(
        zip(CLASSES, [0, 0, 0, 9, 9, 9], strict=True)
    )


@pytest.mark.slow
def test_frozen_weights_are_stored_once_and_a_saved_state_goes_on_without_the_store(tmp_path):
    tasks = [CLASSES[:2], CLASSES[2:4], CLASSES[4:]]
    whole = compute(config_of(tmp_path, "frozen_body", orders={"o": tasks}))
    first, *later = (x["bytes"]["weights.safetensors"] for x in trained(whole, "frozen_body").values())
    assert max(later) < first / 10
    expected, images = weights(whole, "frozen_body"), sorted(tmp_path.glob("images/test/*/0.png"))
    build(config_of(tmp_path, "frozen_body", orders={"o": tasks[:2]}))
    answers = api.load_predictor(run := tmp_path / "out/runs/s/o/frozen_body/seed0").predict(images)
    api.save(run, tmp_path / "state")
    shutil.rmtree(tmp_path / "out")
    assert api.load_predictor(tmp_path / "state").predict(images) == answers
    further = config_of(tmp_path, "frozen_body", orders={"o": tasks[2:]}, continue_from=str(tmp_path / "state"))
    build(further)
    torch.testing.assert_close(weights(compute(further), "frozen_body"), expected, rtol=0, atol=0)


def test_text_methods_have_the_same_hooks(tmp_path):
    agenda = compute(text_config(tmp_path, ["projecting", "still"], settings={"epochs": 2}) | PLUGINS)
    projected, still = (
        list(trained(agenda, x).values())[-1]["facts"]["traces"]["train"] for x in ("projecting", "still")
    )
    assert min(x["agreement"] for x in projected) > -1e-4 and {x["moved"] for x in still} == {0}


@pytest.mark.slow
def test_text_replay_keeps_the_old_task_and_forget_empties_its_buffer(tmp_path, monkeypatch):
    config = text_config(
        tmp_path, ["finetune", "er"], settings={"buffer_size": 30, "replay_batch_size": 6, "epochs": 40, "lr": 0.005}
    )
    folder = build(config)
    old = {
        x["method"]: float(x["score"])
        for x in read_csv(folder / "scores.csv")
        if (x["step"], x["task"]) == ("2", "colours")
    }
    assert old["er"] > old["finetune"] + 50
    agenda = compute(config)
    held = read_json(agenda.store.file(list(trained(agenda, "er"))[-1], "memory.json"))["buffer"]["held"]
    assert sorted(slot for own in held.values() for slot, *_ in own) == list(range(30))
    for task, own in held.items():
        assert {tuple(x[1:]) for x in own} <= {tuple(x.values()) for x in read_csv(tmp_path / f"{task}_train.csv")}

    monkeypatch.setenv("DIE_AT", "2")
    with pytest.raises(KeyboardInterrupt):
        compute(text_config(tmp_path, ["projecting"], settings={"save_every_seconds": 0, "epochs": 2}) | PLUGINS)
    command(config, "forget", "--task", "colours")
    assert not [x for x in (tmp_path / "out").rglob("*") if x.is_file() and b"big red" in x.read_bytes()]
