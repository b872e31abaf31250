"""A plug-in's work is kept, seeded and undisturbed. The plug-ins are in tests/careful_lab."""

import random

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file
from support import ROOT, build, compute, read_csv, small_backbone, steps_of, text_config, vision_config

from cl_core.api import UserError, load_predictor
from cl_core.files import read_json

pytestmark = pytest.mark.counted
PLUGINS = {"plugins": [str(ROOT / "tests" / "careful_lab")]}
MLP = {"encoder": "mlp", "width": 16, "epochs": 1}


def config_of(folder, *methods, **study):
    folder.mkdir(exist_ok=True)
    return vision_config(folder, methods, **study) | PLUGINS


def lora_config(folder, seed=0, **settings):
    backbone = str(small_backbone(folder / "gpt2", "gpt2"))
    settings |= {"backbone": backbone, "peft_rank": 2, "epochs": 1, "eval_examples": 2}
    return text_config(folder, ["changing"], settings=settings, seeds=[seed]) | PLUGINS


def weights_of(agenda, step):
    return load_file(agenda.store.file(step.id, "weights.safetensors"))


@pytest.mark.parametrize("seed", range(2))
def test_however_it_changes_a_frozen_backbone_it_computes_the_same_once_it_is_loaded(tmp_path, seed):
    build(config := lora_config(tmp_path, seed))
    first, second = steps_of((agenda := compute(config)).plan, "train_task")
    seen = read_json(agenda.store.file(second.id, "memory.json"))
    assert seen["before colours"] != seen["after colours"] == seen["before pets"] == seen["teacher pets"]
    stored = weights_of(agenda, first)
    assert sum("base_layer" in name for name in stored) == 4 and not any("wpe" in name for name in stored)
    load_predictor(tmp_path / f"out/runs/s/o/changing/seed{seed}").export(tmp_path / "export")
    exported = transformers.AutoModelForCausalLM.from_pretrained(tmp_path / "export")
    assert exported(torch.arange(8)[None]).logits[0, -1, :4].tolist() == pytest.approx(seen["after pets"], abs=1e-4)


def test_changing_a_weight_that_the_teacher_shares_stops_the_job(tmp_path):
    config = lora_config(tmp_path, frozen_base="shared")
    config["studies"]["s"]["methods"] = ["late"]
    with pytest.raises(UserError, match=r"has changed `lm\.model\.transformer\.ln_f\.weight`, which it shares"):
        compute(config)


@pytest.mark.parametrize("is_frozen", [False, True])
def test_measuring_anywhere_changes_no_weight_and_no_statistic(tmp_path, is_frozen):
    agenda = compute(config_of(tmp_path, "plain", "measuring", settings={"frozen_batch_norm": is_frozen, "epochs": 1}))
    _, plain, _, measuring = (weights_of(agenda, step) for step in steps_of(agenda.plan, "train_encoder"))
    torch.testing.assert_close(measuring, plain, rtol=0, atol=0)


def test_every_draw_follows_from_the_seed_the_task_and_the_place(tmp_path):
    def drawn(folder, state):
        for seed in (torch.manual_seed, np.random.seed, random.seed):
            seed(state)
        agenda = compute(config_of(tmp_path / folder, "drawing", settings=MLP, seeds=[0, 1]))
        return [agenda.store.facts(step).get("by_task", {}) for step in agenda.plan.steps]

    steps = drawn("a", 1)
    assert steps == drawn("b", 2)
    values = [x for step in steps for name, own in step.items() if "built" not in name for x in own.values()]
    # Of two seeds and three generators: in `learn` and the loss of two tasks, and in one `move`.
    assert len(set(values)) == len(values) == 2 * 3 * 5
    first, second, other_seed, _ = (step for step in steps if "built 0" in step)
    assert [first[f"built {n}"] == second[f"built {n}"] != other_seed[f"built {n}"] for n in (0, 1)] == [True, True]


def test_features_may_grow_with_each_task(tmp_path):
    config = config_of(tmp_path, "growing", settings=MLP, orders={"o": {"tasks": 3}}, prototype_error=True)
    tables, agenda = build(config), compute(config)
    assert len(read_csv(tables / "scores.csv")) == 6
    stored = (agenda.store.file(x.id, "prototypes.safetensors") for x in steps_of(agenda.plan, "reencode_prototypes"))
    assert {load_file(file)["means"].shape for file in stored} == {(2, 16), (4, 32), (6, 48)}
    assert "prototype_shift" not in (tables / "diagnostics.csv").read_text()
    for settings, message in (
        ({"drift": "none"}, "32 dimensions, and DriftEstimator leaves the old classes' means at 16"),
        ({"classifier": "mahalanobis"}, "covariances at 16. Set `drift` to an estimator whose `carry`"),
        ({"classifier": "random_projection", "ranpac_features": 9}, "grown from 16 dimensions to 32"),
    ):
        with pytest.raises(UserError, match=message):
            compute(config_of(tmp_path, "growing", settings=MLP | settings))


@pytest.mark.parametrize("settings", [{}, {"encoder": "timm:test_vit", "image_size": 160, "peft_rank": 2}])
def test_only_the_encoders_own_weights_are_slowed(tmp_path, settings):
    settings = MLP | settings | {"encoder_lr_share": 0.01, "first_epochs": 1, "train_per_class": 1, "eval_per_class": 1}
    agenda = compute(config_of(tmp_path, "growing", settings=settings, stop_after=1))
    [step] = steps_of(agenda.plan, "train_encoder")
    rates = agenda.store.facts(step.id)["by_task"]["rates"]
    is_new = {name: any(word in name for word in ("lora_", "adapters", "head.")) for name in rates}
    assert rates == pytest.approx({name: 1 if is_new[name] else 0.01 for name in rates})
    assert any("lora_" in name for name in rates) == all(is_new.values()) == bool(step.has_fast_adapters)
