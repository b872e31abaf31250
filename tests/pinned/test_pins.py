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
from pinned_runs import METHODS, PINNED, first_losses, pinned, pinned_config
from support import CATALOG, compute, plan_of

from cl_core.config.base import Resources
from cl_core.config.resolve import GROUPS

DATASETS = dict.fromkeys(["resnet_digits", "digits_drift"], "digits")
DATASETS |= {"resnet18_tinyimagenet": "tinyimagenet", "resnet18_imagenet": "imagenet100"}
DATASETS["mlp_mnist"] = "mnist"
ON_AN_MLP = ("finetune", "joint", "lwf", "online_ewc", "si", "gpm", "er", "a_gem", "der", "der_pp", "icarl")
# The others run only some of the methods.
RECIPES = [name for name in CATALOG.recipes if name not in ("vit_b16", "pretrained_small", "t5_large")]


def keys_under(recipe, folder):
    """For each method, the number of steps of three tasks, and a hash of their keys."""
    family = CATALOG.recipes[recipe].family
    study = {"recipe": recipe, "prototype_error": True, "stop_after": 3, "methods": list(CATALOG.methods_of(family))}
    study["methods"] = [x for x in study["methods"] if x != "l2p" and (recipe != "mlp_mnist" or x in ON_AN_MLP)]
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
    plan, found = plan_of(config), {}
    for run in (run for study in plan.studies.values() for run in study.runs):
        steps = sorted(plan.behind(run.leaves()))
        found[f"{recipe} {run.method}"] = f"{len(steps)} {hashlib.sha256(' '.join(steps).encode()).hexdigest()[:16]}"
    return found


def defaults():
    found = {}
    for family, (always, optional) in GROUPS.items():
        groups = {x.group: x for x in (*always, *optional) if x is not Resources}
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


def test_no_default_has_changed():
    assert defaults() == pinned("defaults")


if __name__ == "__main__":
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as temporary:
        unpinned = [(family, name) for family, name in METHODS if f"{family} {name}" not in pinned("losses")]
        agendas = {family: compute(pinned_config(family, Path(temporary))) for family in dict(unpinned)}
        new = {
            "keys": {k: v for recipe in RECIPES for k, v in keys_under(recipe, Path(temporary)).items()},
            "defaults": defaults(),
            "losses": {f"{family} {name}": first_losses(agendas[family], name) for family, name in unpinned},
        }
    for name, values in new.items():
        values = pinned(name) | {key: value for key, value in values.items() if key not in pinned(name)}
        lines = (f" {json.dumps(key)}: {json.dumps(value)}" for key, value in values.items())
        (PINNED / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
