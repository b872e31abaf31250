"""The paper recipes' augmentation and batches, against torchvision and Pillow."""

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file
from scipy.stats import ks_2samp
from support import compute, plan_of, steps_of, vision_config
from torchvision import transforms
from torchvision.transforms import autoaugment as reference

from cl_core.config.vision import Augmentation
from cl_core.vision.batching import autoaugment as policies
from cl_core.vision.batching.images import Images
from cl_core.vision.batching.resized_crop import draw_boxes


@pytest.mark.parametrize(("policy", "fill"), [("cifar10", 0), ("imagenet", 128)])
def test_autoaugments_operations_equal_torchvisions(policy, fill):
    images = torch.randint(30, 200, (2, 3, 32, 32), dtype=torch.uint8)
    strengths = reference.AutoAugment()._augmentation_space(10, (32, 32))
    for name, _, level in {operation for pair in policies.POLICIES[policy] for operation in pair}:
        magnitudes, signed = strengths[name]
        for sign in (1, -1):
            magnitude = 0.0 if level is None else magnitudes[level].item() * (sign if signed else 1)
            nearest = reference.InterpolationMode.NEAREST
            plain = torch.stack([reference._apply_op(x, name, magnitude, nearest, [fill] * 3) for x in images])
            ours = policies.operations(fill, "nearest")[name](images, sign * (level or 0) / 9)
            assert ((ours.int() - plain.int()).abs() > 1).float().mean() < 0.01, (name, level, sign)
    settings = Augmentation(autoaugment_policy=policy)
    assert len(policies.autoaugment(images[:1].expand(64, 3, 32, 32), settings).unique(dim=0)) > 15


@pytest.mark.parametrize("strength", [-8 / 9, 2 / 9, 7 / 9])
def test_bicubic_shears_equal_pillows(strength):
    pixels, slope = np.random.RandomState(0).randint(256, size=(32, 32, 3), dtype=np.uint8), 0.3 * strength
    for name, matrix in (("ShearX", (1, slope, 0, 0, 1, 0)), ("ShearY", (1, 0, 0, slope, 1, 0))):
        theirs = Image.fromarray(pixels).transform((32, 32), Image.AFFINE, matrix, Image.BICUBIC, fillcolor=(128,) * 3)
        [ours] = policies.operations(128, "bicubic")[name](torch.from_numpy(pixels).permute(2, 0, 1)[None], strength)
        assert (np.abs(ours.permute(1, 2, 0).numpy().astype(int) - np.asarray(theirs)) > 1).mean() < 0.003


@pytest.mark.parametrize("shape", [(300, 500), (900, 200)])
def test_boxes_in_a_squeezed_photo_are_those_of_the_photo(shape):
    torch.manual_seed(0)
    starts, extents = draw_boxes(2000, 2000, torch.device("cpu"), torch.full((2000,), shape[1] / shape[0]))
    ours = (torch.cat([starts, extents]).T / 2000 * torch.tensor(shape * 2)).round()
    crop, photo = transforms.RandomResizedCrop(24), torch.zeros(3, *shape)
    theirs = torch.tensor([crop.get_params(photo, crop.scale, crop.ratio) for _ in ours])
    assert all(ks_2samp(ours[:, at], theirs[:, at]).pvalue > 0.001 for at in range(4))


def test_only_photo_crops_reach_beyond_the_central_square(tmp_path):
    config = vision_config(tmp_path, ["apr", "ldc"], settings={"crop": "photo", "flip": False})
    config["datasets"]["zoo"]["allow"] = ["near_copies"]
    for file in (tmp_path / "images").rglob("*.png"):
        photo = Image.new("RGB", (16, 8), "white")
        photo.paste(Image.open(file).point(lambda x: x // 2), (4, 0))
        photo.save(file)
    agenda = compute(config)
    step = steps_of(agenda.plan, "train_encoder")[0]
    images, rows = Images(agenda.store.folder(step.parents.images), step.task, 0, "cpu"), torch.arange(27).repeat(9)
    assert images[rows].max() < 200 and images.to_augment(step.augmentation).aspects.tolist() == [2] * 27
    assert (images.augmented(rows, 8, step.augmentation).flatten(1).amax(dim=1) > 200).float().mean() > 0.4


def test_the_first_task_may_have_a_batch_size_of_its_own(tmp_path):
    plan = plan_of(vision_config(tmp_path, settings={"first_batch_size": 4}))
    assert [step.optimiser.batch_size for step in steps_of(plan, "train_encoder")] == [4, 8]


def test_micro_batches_average_their_gradients(tmp_path):
    """This encoder has no BatchNorm, so the parts add up to the whole."""
    settings = {"encoder": "timm:test_convnext", "image_size": 32, "first_epochs": 1, "first_lr": 0.01}
    config = vision_config(tmp_path, ["finetune"], settings=settings, stop_after=1, sweep={"micro_batches": [1, 2]})
    agenda = compute(config)
    whole, parts = (
        load_file(agenda.store.folder(step.id) / "weights.safetensors")
        for step in steps_of(agenda.plan, "train_encoder")
    )
    torch.testing.assert_close(parts, whole, atol=1e-4, rtol=1e-3)
