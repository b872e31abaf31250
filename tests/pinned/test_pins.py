"""Holds every shipped method's keys and first losses at the values of release 0.2.0 (b6ab98f).

A key that moves throws away users' finished steps. After adding a method, add its lines with
`PYTHONPATH=tests .venv/bin/python tests/pinned/test_pins.py`, which changes no existing line.
"""

import hashlib
import json
import tempfile
from functools import cache
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from support import CATALOG, compute, lineage, plan_of, text_config, variants_back, vision_config, ways_back

HERE = Path(__file__).parent
DATASETS = dict.fromkeys(["resnet_digits", "digits_drift"], "digits")
DATASETS |= {"resnet18_tinyimagenet": "tinyimagenet", "resnet18_imagenet": "imagenet100"}
# The others run only some of the methods.
RECIPES = [name for name in CATALOG.recipes if name not in ("vit_b16", "pretrained_small", "t5_large")]
METHODS = [(family, name) for family in ("text", "vision") for name in CATALOG.methods_of(family)]


@cache
def pinned(name):
    return json.loads((HERE / f"{name}.json").read_text())


def keys_under(recipe, folder):
    """For each method, the number of steps of three tasks, and a hash of their keys."""
    family = CATALOG.recipes[recipe].family
    newer, back = ways_back()
    study = {"recipe": recipe, "prototype_error": True, "stop_after": 3} | back["studies"].get(f"my_{recipe}_study", {})
    variants = {"apr": back["methods"]["apr_on_imagenet"]} if recipe == "resnet18_imagenet" else {}
    if family == "text":
        variants = variants_back(recipe)
        study["orders"] = {"o": ["demo_intents", "banking", "demo_reports"]}
    else:
        study |= {"dataset": DATASETS.get(recipe, "cifar100"), "orders": {"o": {"tasks": 5}}}
    study["methods"] = list(CATALOG.methods_of(family))
    recipes = {name: settings | back["recipes"].get(name, {}) for name, settings in newer["recipes"].items()}
    config = {"output": str(folder / "out"), "run": ["s"], "recipes": recipes, "methods": variants}
    plan, found = plan_of(config | {"studies": {"s": study}}), {}

    @cache
    def behind(step):
        return {step}.union(*map(behind, plan.steps[step].roles.values()))

    for run in plan.studies["s"].runs:
        steps = sorted(set().union(*map(behind, run.leaves())))
        found[f"{recipe} {run.method}"] = f"{len(steps)} {hashlib.sha256(' '.join(steps).encode()).hexdigest()[:16]}"
    return found


def run_all(family, folder, **settings):
    names = list(CATALOG.methods_of(family))
    if family == "vision":
        # Low rates, and enough values under each BatchNorm, or another CPU's rounding would grow within a few steps.
        settings |= {"first_lr": 1e-3, "lr": 1e-3, "first_epochs": 2, "decoder_lr": 1e-4, "generator_lr": 1e-4}
        settings |= {"image_size": 24, "batch_size": 16, "autoaugment": True, "brightness": 0.2}
        config = vision_config(folder, names, settings=settings)
        # These magnify rounding. SSRE's distance starts at zero, where it has no direction, and attacks compound.
        config["methods"]["ssre"] = slower = {"first_lr": 1e-5, "lr": 1e-5}
        config["methods"]["pdr_max"] |= slower | {"disguise_steps": 1}
        return compute(config)
    settings |= {"epochs": 14, "decision_epochs": 2, "top_k": 2, "replay_ratio": 1}
    config = text_config(folder, names, settings=settings) | {"methods": variants_back("gpt2_tiny")}
    config["recipes"]["gpt2_tiny"] = ways_back()[0]["recipes"]["gpt2_tiny"]
    return compute(config)


def first_losses(agenda, method):
    """The first three points of each stage's curve, and the size of the statistics that a run ends with."""
    found = []
    for step, record in lineage(agenda, method).items():
        found += [point["loss"] for curve in record["facts"].get("curves", {}).values() for point in curve[:3]]
        if record["kind"] == "reencode_prototypes":
            stored = load_file(agenda.store.folder(step) / "prototypes.safetensors")
            found += [stored[name].float().norm().item() for name in sorted(stored)]
    return [float(f"{value:.6g}") for value in found]


@pytest.mark.parametrize("recipe", RECIPES)
def test_every_methods_keys_are_the_released_ones(recipe, tmp_path):
    found = keys_under(recipe, tmp_path)
    assert found == {name: pinned("keys").get(name) for name in found}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    return cache(lambda family: run_all(family, tmp_path_factory.mktemp(family)))


@pytest.mark.parametrize(("family", "method"), METHODS)
def test_every_methods_first_losses_are_the_released_ones(runs, family, method):
    # With a CPU's vector units turned off, they move by up to 1e-4 for text and 1e-2 for images.
    expected = pytest.approx(pinned("losses")[f"{family} {method}"], rel=2e-3 if family == "text" else 2e-2)
    assert first_losses(runs(family), method) == expected


if __name__ == "__main__":
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as temporary:
        agendas = {family: run_all(family, Path(temporary)) for family in ("text", "vision")}
        new = {
            "keys": {k: v for recipe in RECIPES for k, v in keys_under(recipe, Path(temporary)).items()},
            "losses": {f"{family} {name}": first_losses(agendas[family], name) for family, name in METHODS},
        }
    for name, values in new.items():
        file = HERE / f"{name}.json"
        values |= pinned(name) if file.exists() else {}
        file.write_text("{\n" + ",\n".join(f" {json.dumps(k)}: {json.dumps(v)}" for k, v in values.items()) + "\n}\n")
