"""AutoAugment's policies, for a batch in which each image has its own draw."""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor
from torchvision import transforms
from torchvision.transforms.v2 import functional as T

from cl_core.config.vision import Augmentation

Operation = Callable[[Tensor, float], Tensor]
POLICIES = {x: transforms.AutoAugment(transforms.AutoAugmentPolicy(x)).policies for x in ("cifar10", "imagenet")}


@cache
def operations(fill: int, shear: str) -> dict[str, Operation]:
    """A strength runs from -1 to 1, and the last five ignore its sign."""
    grey = [float(fill)] if fill else None

    def shifted(pixels: Tensor, right: float, down: float) -> Tensor:
        steps = [int(150 / 331 * pixels.shape[3] * right), int(150 / 331 * pixels.shape[2] * down)]
        return T.affine(pixels, 0.0, steps, 1.0, [0.0, 0.0], fill=grey)

    def sheared(pixels: Tensor, strength: float) -> Tensor:
        if shear == "bicubic":
            return _bicubic_shear(pixels, 0.3 * strength, fill)
        degrees = torch.tensor(0.3 * strength).atan().rad2deg().item()
        return T.affine(pixels, 0.0, [0, 0], 1.0, [0.0, degrees], fill=grey, center=[0, 0] if strength else None)

    return {
        "ShearX": lambda x, strength: sheared(x.mT, strength).mT,
        "ShearY": sheared,
        "TranslateX": lambda x, strength: shifted(x, strength, 0),
        "TranslateY": lambda x, strength: shifted(x, 0, strength),
        "Rotate": lambda x, strength: T.rotate(x, 30 * strength, fill=grey),
        "Brightness": lambda x, strength: T.adjust_brightness(x, 1 + 0.9 * strength),
        "Color": lambda x, strength: T.adjust_saturation(x, 1 + 0.9 * strength),
        "Contrast": lambda x, strength: T.adjust_contrast(x, 1 + 0.9 * strength),
        "Sharpness": lambda x, strength: T.adjust_sharpness(x, 1 + 0.9 * strength),
        "Posterize": lambda x, strength: T.posterize(x, 8 - round(4 * abs(strength))),
        "Solarize": lambda x, strength: T.solarize(x, 255 * (1 - abs(strength))),
        "AutoContrast": lambda x, strength: T.autocontrast(x),
        "Equalize": lambda x, strength: T.equalize(x),
        "Invert": lambda x, strength: T.invert(x),
    }


def _bicubic_shear(pixels: Tensor, slope: float, fill: int) -> Tensor:
    """As Pillow does it, which torchvision cannot for tensors. Each column slides by itself."""
    height, width = pixels.shape[2:]
    rows = torch.arange(height, device=pixels.device)[:, None] + slope * (
        torch.arange(width, device=pixels.device) + 0.5
    )
    above, part = rows.floor().long(), rows - rows.floor()
    a, b, c, d = (pixels.gather(2, (above + n).clamp(0, height - 1).expand_as(pixels)).float() for n in range(-1, 3))
    values = b + part * (c - a + part * (2 * (a - b) + c - d + part * (b - a + d - c)))
    return values.clamp(0, 255).masked_fill((rows < -0.5) | (rows >= height - 0.5), fill).to(torch.uint8)


def autoaugment(pixels: Tensor, settings: Augmentation) -> Tensor:
    """Draw a sub-policy for each image, then run each operation once on all the images that drew it."""
    pixels, policy = pixels.contiguous().clone(), POLICIES[settings.autoaugment_policy]
    named = operations(settings.autoaugment_fill, settings.autoaugment_shear)
    choices = torch.randint(len(policy), (len(pixels),)).tolist()
    for stage in range(2):
        groups: dict[tuple[str, float], list[int]] = {}
        for image, (chance, sign) in enumerate(torch.rand(len(pixels), 2).tolist()):
            name, probability, level = policy[choices[image]][stage]
            if chance < probability:
                groups.setdefault((name, (level or 0) / 9 * (1 if sign < 0.5 else -1)), []).append(image)
        for (name, strength), images in groups.items():
            pixels[images] = named[name](pixels[images], strength)
    return pixels
