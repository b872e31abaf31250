"""Holds every shipped method's keys, and every default. test_every_method.py holds their first losses.

A key or a default that moves throws away users' finished steps. After adding a method or a setting, add its lines with
`PYTHONPATH=tests .venv/bin/python tests/pinned/test_pins.py`, which changes no existing line.
"""

import hashlib
import json
import tempfile
from pathlib import Path

import pytest
import torch
from pinned_runs import (
    METHODS,
    PINNED,
    WITH_A_LATENT,
    first_losses,
    own_terms,
    pinned,
    pinned_config,
    shipped_latent_config,
)
from support import CATALOG, ON_A_VIT, compute, plan_of, text_config, vision_config

from cl_core.config.base import Resources
from cl_core.config.families import families

DATASETS = dict.fromkeys(["resnet_digits", "digits_drift"], "digits")
DATASETS |= {"resnet18_tinyimagenet": "tinyimagenet", "resnet18_imagenet": "imagenet100"}
DATASETS["mlp_mnist"] = "mnist"
ON_AN_MLP = ("finetune", "joint", "lwf", "online_ewc", "si", "gpm", "er", "a_gem", "der", "der_pp", "icarl")
PRETRAINED = ["finetune", "lwf", "ldc", "pdr", "simplecil", "ranpac", "ranpac_adapter", "slca"]
ON_SOME_METHODS = {
    "vit_b16": {"dataset": "cifar100", "orders": {"o": {"tasks": 5}}, "methods": [*PRETRAINED, "l2p"]},
    "vit_b16_imagenet_r": {"dataset": "imagenet_r", "orders": {"o": {"tasks": 5}}, "methods": list(ON_A_VIT)},
    "vit_tiny_cpu": {"dataset": "cifar100", "orders": {"o": {"tasks": 5}}, "methods": list(ON_A_VIT)},
    "pretrained_small": {"dataset": "cifar100", "orders": {"o": {"tasks": 5}}, "methods": PRETRAINED},
    "chat_7b": {"orders": {"o": ["demo_intents", "banking"]}, "methods": ["finetune", "er", "pcgr"]},
    "t5_large": {"orders": {"o": ["demo_intents", "banking"]}, "methods": ["finetune", "zero_shot", "ewc", "o_lora"]},
}
RECIPES = [name for name in CATALOG.recipes if name not in ON_SOME_METHODS]
MNIST = {"recipe": "mlp_mnist", "dataset": "mnist", "methods": ["finetune", "er"], "orders": {"o": {"tasks": 5}}}
OTHER_STUDIES = {name: study | {"recipe": name} for name, study in ON_SOME_METHODS.items()} | {
    "vit_lora": ON_SOME_METHODS["vit_b16"] | {"recipe": "vit_b16", "methods": ["lwf"], "settings": {"peft_rank": 4}},
    "task_scenario": MNIST | {"scenario": "task"},
    "domain_scenario": MNIST | {"scenario": "domain"},
    "task_aware": MNIST | {"task_aware": True},
    "permutations": MNIST | {"orders": {"o": {"permutations": 3}}},
    "rotations": MNIST | {"orders": {"o": {"rotations": 3}}},
    "online": MNIST | {"online": True},
}


def keys_under(recipe, folder):
    """For each method, the number of steps of three tasks, and a hash of their keys."""
    family = CATALOG.recipes[recipe].family
    study = {"recipe": recipe, "prototype_error": True, "stop_after": 3, "methods": list(CATALOG.methods_of(family))}
    study["methods"] = [
        x for x in study["methods"] if x not in ("l2p", *ON_A_VIT) and (recipe != "mlp_mnist" or x in ON_AN_MLP)
    ]
    if family == "text":
        study["orders"] = {"o": ["demo_intents", "banking", "demo_reports"]}
    else:
        study |= {"dataset": DATASETS.get(recipe, "cifar100"), "orders": {"o": {"tasks": 5}}}
    studies, variants = {"s": study}, {}
    if "pdr_plus" in study["methods"]:
        # The changelog's way back to the steps of 0.3.0.
        variants["pdr_plus_decoded"] = {"base": "pdr_plus", "drift": "closed_form_decoded"}
        study["methods"] += variants
    if family == "text":
        study["methods"].remove("nearest_embedding")
        studies["labels"] = study | {"methods": ["nearest_embedding"], "orders": {"o": ["demo_intents", "banking"]}}
    config = {"output": str(folder / "out"), "run": list(studies), "studies": studies, "methods": variants}
    return keys_of(config, recipe)


def other_keys(folder):
    found = keys_of(text_config(folder, ["finetune", "er", "pcgr"], fwt=True), "own_texts")
    found |= keys_of(vision_config(folder, ["lwf", "pdr", "ranpac"]), "own_images")
    for name, study in OTHER_STUDIES.items():
        found |= keys_of({"output": str(folder / "out"), "run": ["s"], "studies": {"s": study}}, name)
    return found


def keys_of(config, name):
    plan, found = plan_of(config), {}
    for run in (run for study in plan.studies.values() for run in study.runs):
        steps = sorted(plan.behind(run.leaves()))
        found[f"{name} {run.method}"] = f"{len(steps)} {hashlib.sha256(' '.join(steps).encode()).hexdigest()[:16]}"
    return found


def defaults():
    found = {}
    for family, own_family in families().items():
        groups = {x.group: x for x in own_family.groups if x is not Resources}
        groups |= {
            f"{role} {name}": x.options for role, own in CATALOG.parts_of(family).items() for name, x in own.items()
        }
        found |= {
            f"{family} {name} {key}": x
            for name, own in groups.items()
            for key, x in own().model_dump(mode="json").items()
        }
    return found


@pytest.mark.parametrize("recipe", RECIPES)
def test_no_methods_keys_have_moved(recipe, tmp_path):
    found = keys_under(recipe, tmp_path)
    assert found == {name: pinned("keys").get(name) for name in found}


def test_no_keys_of_pretrained_models_scenarios_or_own_data_have_moved(tmp_path):
    found = other_keys(tmp_path)
    assert found == {name: pinned("keys").get(name) for name in found}


def test_no_default_has_changed():
    assert defaults() == pinned("defaults")


if __name__ == "__main__":
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        keys = other_keys(folder) | {k: v for recipe in RECIPES for k, v in keys_under(recipe, folder).items()}
        agendas = {family: compute(pinned_config(family, folder)) for family in dict(METHODS)}
        shipped = compute(shipped_latent_config(folder))
        new = {
            "keys": keys,
            "defaults": defaults(),
            "losses": {f"{family} {name}": first_losses(agendas[family], name) for family, name in METHODS}
            | {f"shipped {name}": first_losses(shipped, name) for name in WITH_A_LATENT},
            "terms": {name: own_terms(agendas[family], name) for family, name in METHODS if family == "vision"},
        }
    for name, values in new.items():
        values = pinned(name) | {key: value for key, value in values.items() if key not in pinned(name)}
        lines = (f" {json.dumps(key)}: {json.dumps(value)}" for key, value in values.items())
        (PINNED / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
