"""Batched augmentation on the device. Each image has its own draw, from torch's default generator."""

from functools import cache

import torch
from torch import Tensor
from torch.nn import functional as F
from torchvision import transforms
from torchvision.transforms.v2 import functional as T

from cl_core.config.vision import Augmentation, Network
from cl_core.vision.batching.autoaugment import autoaugment
from cl_core.vision.batching.resized_crop import draw_boxes, resized_crops


def plain_view(pixels: Tensor, network: Network) -> Tensor:
    return normalise(T.center_crop(pixels, [network.image_size] * 2), network)


def random_view(pixels: Tensor, network: Network, settings: Augmentation, aspects: Tensor | None = None) -> Tensor:
    return normalise(augment(pixels, network.image_size, settings, aspects), network)


def normalise(pixels: Tensor, network: Network) -> Tensor:
    if not any(network.mean) and set(network.std) == {1}:
        return pixels.float().div(255).contiguous(memory_format=torch.channels_last)
    mean, std = _moments(network.mean[: network.channels], network.std[: network.channels], pixels.device)
    return ((pixels / 255 - mean) / std).contiguous(memory_format=torch.channels_last)


def in_grey(pixels: Tensor) -> Tensor:
    """Bytes as N x H x W x 3 become N x H x W x 1, with Pillow's weights and rounding."""
    red, green, blue = pixels.float().split(1, dim=3)
    return ((19595 * red + 38470 * green + 7471 * blue + 32768) / 65536).floor().to(torch.uint8)


def pixel_range(network: Network, like: Tensor) -> tuple[Tensor, Tensor]:
    """Black and white, normalised."""
    black, white = (normalise(like.new_full((1, network.channels, 1, 1), value), network) for value in (0, 255))
    return black, white


def denormalise(images: Tensor, network: Network) -> Tensor:
    """Back to a scale of 0 to 1."""
    mean, std = _moments(network.mean[: network.channels], network.std[: network.channels], images.device)
    return images * std + mean


@cache
def _moments(mean: tuple[float, ...], std: tuple[float, ...], device: torch.device) -> tuple[Tensor, Tensor]:
    return torch.tensor(mean, device=device).view(-1, 1, 1), torch.tensor(std, device=device).view(-1, 1, 1)


def augment(pixels: Tensor, size: int, settings: Augmentation, aspects: Tensor | None = None) -> Tensor:
    count, device = len(pixels), pixels.device
    if settings.crop == "photo" or (settings.crop == "resized" and not pixels.is_cpu):
        pixels = resized_crops(pixels, *draw_boxes(count, pixels.shape[2], device, aspects), size)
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
    return autoaugment(pixels, settings) if settings.autoaugment else pixels


def _shifted_crop(pixels: Tensor, size: int, padding: int) -> Tensor:
    count, device = len(pixels), pixels.device
    rows, columns = torch.randint(pixels.shape[2] + 2 * padding - size + 1, (2, count, 1), device=device)
    if not padding and pixels.shape[2] == size:
        return pixels
    padded = F.pad(pixels, [padding] * 4).permute(0, 2, 3, 1)
    span = torch.arange(size, device=device)
    images = torch.arange(count, device=device)[:, None, None]
    return padded[images, (rows + span)[:, :, None], (columns + span)[:, None, :]].permute(0, 3, 1, 2)
