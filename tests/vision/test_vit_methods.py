"""What defines each ViT baseline. tests/authors/ runs them beside their authors' code, where that is at hand."""

import pytest
import torch
from torch.nn import functional as F
from vit_runs import CLASSES, built, learn, scores, task_batches

from cl_core.train.lora.adapters import Lora
from cl_core.vision.methods.coda_prompt import CodaPrompt
from cl_core.vision.methods.dual_prompt import DualPrompt
from cl_core.vision.methods.ease import Ease
from cl_core.vision.methods.inflora import InfLora
from cl_core.vision.methods.sd_lora import SdLora

OPTIONS = {
    DualPrompt: {"general_blocks": 1, "general_length": 2, "expert_blocks": 2, "expert_length": 3, "key_pull": 1},
    CodaPrompt: {"coda_blocks": 2, "coda_components": 3, "coda_length": 2},
    InfLora: {"inflora_rank": 4, "inflora_threshold": 0.5},
    SdLora: {"sd_rank": 4, "sd_magnitude": 0.8},
    Ease: {"head": "cosine", "ease_width": 4, "ease_alpha": 0.3},
}


def two_tasks(kind):
    """The method, and its weights after the first task."""
    method = built(kind, **OPTIONS[kind])
    for task in range(2):
        first = {name: x.clone() for name, x in method.encoder.named_parameters()}
        method.add_task(CLASSES)
        learn(method, task_batches(task))
    return method, first


@pytest.mark.parametrize(
    ("kind", "shared"), [(DualPrompt, {"general"}), (CodaPrompt, set()), (InfLora, set()), (Ease, set())]
)
def test_a_task_changes_nothing_of_the_backbone_or_of_earlier_tasks(kind, shared):
    method, first = two_tasks(kind)
    now = dict(method.encoder.named_parameters())
    assert {name for name, x in first.items() if not torch.equal(x, now[name])} == shared
    assert len(now) > len(first)


@pytest.mark.parametrize("kind", OPTIONS)
def test_an_images_scores_do_not_depend_on_its_batch_nor_on_folding_the_adapters_in(kind):
    method, images = two_tasks(kind)[0], task_batches(5)[0][0]
    together = scores(method, images)
    method.prepare_for_use()
    torch.testing.assert_close(torch.cat([scores(method, x[None]) for x in images]), together, rtol=1e-3, atol=1e-4)


def test_infloras_new_adapter_ignores_the_first_tasks_main_directions():
    method = built(InfLora, **OPTIONS[InfLora])
    method.add_task(CLASSES)
    learn(method, task_batches(0))
    bases = [getattr(method, f"basis{number}").clone() for number in range(len(Lora(method.encoder).layers))]
    method.add_task(CLASSES)
    learn(method, task_batches(1))
    for basis, (down, up) in zip(bases, Lora(method.encoder).factors("task2").values(), strict=True):
        assert basis.shape[1] and up.any() and (down @ basis).abs().max() < 1e-4


def test_ease_scores_a_class_by_its_weighted_cosines_in_all_subspaces():
    method, images = two_tasks(Ease)[0], task_batches(5)[0][0]
    own = method.eval().encoder(images).detach().chunk(2, dim=1)
    for label, weights in ((0, (1, 0.3)), (CLASSES, (0.3, 1))):
        cosines = [F.cosine_similarity(own[at], method.prototypes[label, at]) for at in range(2)]
        torch.testing.assert_close(scores(method, images)[:, label], weights[0] * cosines[0] + weights[1] * cosines[1])
