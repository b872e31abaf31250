"""Batched augmentation on the device. Each image has its own draw, from torch's default generator."""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional as F
from torchvision import transforms
from torchvision.transforms.v2 import functional as T

from cl_core.config.vision import Augmentation, Network
from cl_core.vision.resized_crop import draw_boxes, resized_crops


def plain_view(pixels: Tensor, network: Network) -> Tensor:
    return normalise(T.center_crop(pixels, [network.image_size] * 2), network)


def random_view(pixels: Tensor, network: Network, settings: Augmentation) -> Tensor:
    return normalise(augment(pixels, network.image_size, settings), network)


def normalise(pixels: Tensor, network: Network) -> Tensor:
    mean, std = _moments(network.mean, network.std, pixels.device)
    return ((pixels / 255 - mean) / std).contiguous(memory_format=torch.channels_last)


def pixel_range(network: Network, like: Tensor) -> tuple[Tensor, Tensor]:
    """Black and white, normalised."""
    black, white = (normalise(like.new_full((1, 3, 1, 1), value), network) for value in (0, 255))
    return black, white


def denormalise(images: Tensor, network: Network) -> Tensor:
    """Back to a scale of 0 to 1."""
    mean, std = _moments(network.mean, network.std, images.device)
    return images * std + mean


@cache
def _moments(mean: tuple[float, ...], std: tuple[float, ...], device: torch.device) -> tuple[Tensor, Tensor]:
    return torch.tensor(mean, device=device).view(3, 1, 1), torch.tensor(std, device=device).view(3, 1, 1)


def augment(pixels: Tensor, size: int, settings: Augmentation) -> Tensor:
    count, device = len(pixels), pixels.device
    if settings.crop == "resized" and not pixels.is_cpu:
        pixels = resized_crops(pixels, *draw_boxes(count, pixels.shape[2], device), size)
    elif settings.crop == "resized":
        crop = transforms.RandomResizedCrop(size, antialias=True)
        pixels = torch.stack([crop(image) for image in pixels])
    else:
        pixels = _shifted_crop(pixels, size, settings.crop_padding)
    if settings.flip:
        pixels = torch.where(torch.rand(count, 1, 1, 1, device=device) < 0.5, pixels.flip(3), pixels)
    if settings.brightness:
        factors = 1 + settings.brightness * (2 * torch.rand(count, 1, 1, 1, device=device) - 1)
        pixels = (pixels * factors).clamp(0, 255).to(torch.uint8)
    return autoaugment(pixels) if settings.autoaugment else pixels


def _shifted_crop(pixels: Tensor, size: int, padding: int) -> Tensor:
    padded = F.pad(pixels, [padding] * 4).permute(0, 2, 3, 1)
    count, device = len(pixels), pixels.device
    rows, columns = torch.randint(padded.shape[1] - size + 1, (2, count, 1), device=device)
    span = torch.arange(size, device=device)
    images = torch.arange(count, device=device)[:, None, None]
    return padded[images, (rows + span)[:, :, None], (columns + span)[:, None, :]].permute(0, 3, 1, 2)


def _affine(pixels: Tensor, translate: tuple[int, int] = (0, 0), shear: float = 0.0) -> Tensor:
    degrees = torch.tensor(shear).atan().rad2deg().item()
    return T.affine(pixels, 0.0, list(translate), 1.0, [0.0, degrees], center=[0, 0] if shear else None)


# The operations of the CIFAR-10 policy. A strength runs from -1 to 1, and the last five ignore its sign.
OPERATIONS: dict[str, Callable[[Tensor, float], Tensor]] = {
    "ShearY": lambda x, strength: _affine(x, shear=0.3 * strength),
    "TranslateX": lambda x, strength: _affine(x, (int(150 / 331 * x.shape[3] * strength), 0)),
    "TranslateY": lambda x, strength: _affine(x, (0, int(150 / 331 * x.shape[2] * strength))),
    "Rotate": lambda x, strength: T.rotate(x, 30 * strength),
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
POLICY = transforms.AutoAugment(transforms.AutoAugmentPolicy.CIFAR10).policies


def autoaugment(pixels: Tensor) -> Tensor:
    """Draw a sub-policy for each image, then run each operation once on all the images that drew it."""
    pixels = pixels.contiguous().clone()
    choices = torch.randint(len(POLICY), (len(pixels),)).tolist()
    for stage in range(2):
        groups: dict[tuple[str, float], list[int]] = {}
        for image, (chance, sign) in enumerate(torch.rand(len(pixels), 2).tolist()):
            name, probability, level = POLICY[choices[image]][stage]
            if chance < probability:
                groups.setdefault((name, (level or 0) / 9 * (1 if sign < 0.5 else -1)), []).append(image)
        for (name, strength), images in groups.items():
            pixels[images] = OPERATIONS[name](pixels[images], strength)
    return pixels
