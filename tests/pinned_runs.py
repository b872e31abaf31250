"""The one run of every method that the quick tests share, and the values that tests/pinned holds."""

import json
from functools import cache
from pathlib import Path

from safetensors.torch import load_file
from support import CATALOG, lineage, text_config, vision_config

PINNED = Path(__file__).with_name("pinned")
METHODS = [(family, name) for family in ("text", "vision") for name in CATALOG.methods_of(family)]
PINNED_LATENT = {"latent_scale": 0.04, "kl_free_nats": 8, "kl_free_leak": 0, "bag_of_words_weight": 0.3}
PINNED_VARIANTS = {"pcgr_plus": {"answer_weight": 0.5, "replay_redraw": 0}, "dcl": {"latent_scale": 0.3}}

WITH_A_LATENT = ("pcll", "dcl", "pcgr", "pcgr_plus")
NO_OWN_TERMS = ("loss", "epoch", "step")


@cache
def pinned(name):
    return json.loads((PINNED / f"{name}.json").read_text())


def pinned_config(family, folder, **settings):
    names, settings = list(CATALOG.methods_of(family)), {"buffer_offers": "every_epoch"} | settings
    if family == "vision":
        # Low rates, and enough values under each BatchNorm, or another CPU's rounding would grow within a few steps.
        settings |= {"first_lr": 1e-3, "lr": 1e-3, "first_epochs": 2, "decoder_lr": 1e-4, "generator_lr": 1e-4}
        settings |= {"image_size": 24, "batch_size": 16, "autoaugment": True, "brightness": 0.2}
        config = vision_config(folder, names, settings=settings)
        # These magnify rounding. SSRE's distance starts at zero, where it has no direction, and attacks compound.
        config["methods"]["ssre"] = slower = {"first_lr": 1e-5, "lr": 1e-5}
        config["methods"]["pdr_max"] |= slower | {"disguise_steps": 1}
        return config
    settings |= {"epochs": 14, "decision_epochs": 2, "top_k": 2, "replay_ratio": 1}
    config = text_config(folder, names, settings=settings) | {"methods": PINNED_VARIANTS}
    config["recipes"]["gpt2_tiny"] = PINNED_LATENT
    return config


def shipped_latent_config(folder):
    """The VAE methods in the form that the recipes give them."""
    return text_config(folder, WITH_A_LATENT, settings={"epochs": 14, "top_k": 2, "replay_ratio": 1})


def own_terms(agenda, method):
    """What tells a method from its neighbours: its last task's terms beside the loss, and how far prototypes moved."""
    found = {}
    for record in lineage(agenda, method).values():
        for stage, curve in record["facts"].get("curves", {}).items():
            found |= {f"{stage} {name}": x for name, x in curve[:2][-1].items() if name not in NO_OWN_TERMS}
        if shift := record["facts"].get("shift"):
            found["shift"] = sum(shift)
    return {name: float(f"{value:.4g}") for name, value in found.items()}


def first_losses(agenda, method):
    """The first three points of each stage's curve, and the size of the statistics that a run ends with."""
    found = []
    for step, record in lineage(agenda, method).items():
        found += [point["loss"] for curve in record["facts"].get("curves", {}).values() for point in curve[:3]]
        if record["kind"] == "reencode_prototypes":
            stored = load_file(agenda.store.folder(step) / "prototypes.safetensors")
            found += [stored[name].float().norm().item() for name in sorted(stored)]
    return [float(f"{value:.6g}") for value in found]
