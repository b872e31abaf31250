"""The parts of `pdr_max`."""

from types import SimpleNamespace

import pytest
import torch
from support import compute, lineage, vision_config
from torch.nn import functional as F

from cl_core.config.vision import Augmentation, Network
from cl_core.vision.encoders.networks import Head
from cl_core.vision.methods.pdr_max import PdrMax
from cl_core.vision.parts.disguises import Disguise

NETWORK = Network(width=8, image_size=8, pooled_stages=4)


def objective(*sizes):
    made = PdrMax(NETWORK, None, rotations=True, first_stretch=1, lwf_weight=2).eval()
    for size in sizes:
        made.add_task(size)
    return made


def test_each_class_at_each_angle_is_a_label_of_its_own():
    own, images, labels = objective(2), torch.randn(3, 3, 8, 8), torch.tensor([0, 1, 1])
    assert own.head.feature_size == 8 + 16 + 32 + 64
    (turned := Head(120, NETWORK)).grow(6)
    rows, losses = F.normalize(torch.cat([own.head.weight, turned.weight])), []
    for turns in range(4):
        logits = F.normalize(own.encoder(torch.rot90(images, turns, (2, 3)))) @ rows.T
        losses.append(F.cross_entropy(logits, labels + 2 * turns))
    torch.testing.assert_close(own.first_loss(turned, None, images, labels)["loss"], torch.stack(losses).mean())


def test_disguised_images_are_distilled_and_have_no_label():
    own, lesson = objective(2, 2), SimpleNamespace(teacher=objective(2))
    images, labels, pool = torch.randn(3, 3, 8, 8), torch.tensor([2, 3, 3]), torch.randn(1, 3, 8, 8)
    plain, disguised = own.loss(lesson, images, labels), own.disguised_loss(pool, 1, lesson, images, labels)
    alone = own.loss(lesson, pool, labels[:1])["distillation"]
    torch.testing.assert_close(disguised["distillation"], (3 * plain["distillation"] + alone) / 4)
    torch.testing.assert_close(*(x["loss"] - 2 * x["distillation"] for x in (plain, disguised)))


def test_a_disguise_moves_new_images_toward_the_old_class():
    torch.manual_seed(0)
    old, pixels = objective(1).requires_grad_(False), torch.randint(256, (12, 3, 8, 8), dtype=torch.uint8)
    held = {"device": "cpu", "__len__": lambda _: 12, "augmented_in_order": lambda *_: [pixels]}
    stored = {"means": old.encoder(3 + torch.randn(1, 3, 8, 8)), "covariances": torch.zeros(1, 120, 120)}

    def distance(steps):
        made = torch.cat(
            list(Disguise(1, steps, 0.144).batches(old, type("Held", (), held)(), Augmentation(), stored, 30))
        )
        assert len(made) == 30
        return (old.encoder(made) - stored["means"]).norm(dim=1).mean()

    assert distance(4) < 0.9 * distance(0)


@pytest.mark.slow
def test_it_stretches_the_schedule_and_keeps_no_turned_row(tmp_path):
    agenda = compute(vision_config(tmp_path, ["pdr_max"]))
    first, second = (x["facts"] for x in lineage(agenda, "pdr_max").values() if x["kind"] == "train_encoder")
    assert [len(x["curves"]["train"]) for x in (first, second)] == [2 * 2 * 1.5, 2 * 2]
    assert first["parameters"] == sum(x.numel() for x in objective(3).parameters())
