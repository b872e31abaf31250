"""The tests that need a GPU. They import nothing that bin/gpu-check cannot carry."""

import importlib.util

import pytest
import torch
from support import CATALOG, compute, steps_of, text_config, vision_config

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU is visible")


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize(("family", "make"), [("text", text_config), ("vision", vision_config)])
def test_every_method_runs_on_a_gpu(tmp_path, family, make, precision):
    methods = [name for name in CATALOG.methods_of(family) if name != "fetril" or importlib.util.find_spec("sklearn")]
    settings = {"precision": precision} | ({"autoaugment": True, "brightness": 0.2} if family == "vision" else {})
    agenda = compute(make(tmp_path, methods, settings=settings) | {"use_gpu": True})
    devices = {agenda.store.record(step)["device"] for step in agenda.pending if not step.startswith("prepare")}
    assert devices == {torch.cuda.get_device_name(0)}


@pytest.mark.parametrize(
    ("make", "kind", "settings"),
    [
        (text_config, "train_task", {"lr": 1e-4}),
        (vision_config, "train_encoder", {"first_lr": 1e-4, "crop_padding": 0, "flip": False}),
    ],
)
def test_a_gpu_computes_the_cpus_loss(tmp_path, make, kind, settings):
    """Without dropout and augmentation, whose random streams differ between devices."""
    losses = []
    for use_gpu in (False, True):
        config = make(tmp_path, ["finetune"], settings=settings | {"epochs": 1}, stop_after=1)
        agenda = compute(config | {"use_gpu": use_gpu, "output": str(tmp_path / str(use_gpu))})
        [step] = steps_of(agenda.plan, kind)
        losses.append(agenda.store.record(step.id)["facts"]["curves"]["train"][0]["loss"])
    assert losses[1] == pytest.approx(losses[0], rel=0.01)
