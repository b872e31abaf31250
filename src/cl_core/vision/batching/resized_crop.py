"""torchvision's RandomResizedCrop for many square images at once, each with its own box."""

import math

import torch
from torch import Tensor

AREA = (0.08, 1.0)
RATIO = 4 / 3
ATTEMPTS = 10


def draw_boxes(count: int, side: int, device: torch.device, aspects: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """Each box's top and left, and its height and width, as 2 x `count`. The first attempt that fits is taken.

    With `aspects`, the images are photos of those shapes that were squeezed into squares.
    """
    aspects = torch.ones(count, device=device) if aspects is None else aspects
    area = side**2 * torch.empty(count, ATTEMPTS, device=device).uniform_(*AREA)
    ratio = torch.empty_like(area).uniform_(-math.log(RATIO), math.log(RATIO)).exp() / aspects[:, None]
    attempts = torch.stack([area / ratio, area * ratio]).sqrt().round()
    fits = ((attempts > 0) & (attempts <= side)).all(dim=0)
    first = fits.int().argmax(dim=1, keepdim=True).expand(2, -1, -1)
    largest = (side * torch.stack([RATIO * aspects, RATIO / aspects])).round().clamp(1, side)
    extents = torch.where(fits.any(dim=1), attempts.gather(2, first)[..., 0], largest)
    starts = (torch.rand_like(extents) * (side - extents + 1)).floor().minimum(side - extents)
    return torch.where(fits.any(dim=1), starts, (side - extents) // 2), extents


def resized_crops(pixels: Tensor, starts: Tensor, extents: Tensor, size: int) -> Tensor:
    """Antialiased bilinear resizing is a matrix on each side of an image, which lets boxes of any size share a call."""
    starts, extents = starts[..., None, None], extents[..., None, None]
    scales = extents / size
    centres = starts + scales * (torch.arange(size, device=pixels.device)[:, None] + 0.5)
    sources = torch.arange(pixels.shape[2], device=pixels.device) + 0.5
    inside = (sources > starts) & (sources < starts + extents)
    weights = (1 - (sources - centres).abs() / scales.clamp(min=1)).clamp(min=0) * inside
    rows, columns = (weights / weights.sum(dim=-1, keepdim=True))[:, :, None]
    return (rows @ pixels.float() @ columns.mT).round().to(torch.uint8)
