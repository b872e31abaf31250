"""An encoder behind its publisher's resizing and central crop."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cl_core.config.vision import Network


class Resized(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(
        self,
        encoder: nn.Module,
        network: Network,
        resize: int,
        crop: int,
        interpolation: str,
        as_pillow: bool = False,
        start: int | None = None,
    ) -> None:
        super().__init__()
        self.encoder = encoder
        for name in ("mean", "std"):
            self.register_buffer(name, 255 * torch.tensor(getattr(network, name)).view(3, 1, 1), persistent=False)
        self.resize, self.crop, self.interpolation, self.as_pillow = resize, crop, interpolation, as_pillow
        if start is None and network.image_size == crop:
            self.resize = crop
        self.start = round((self.resize - crop) / 2) if start is None else start

    def forward(self, images: Tensor) -> Tensor:
        images = images if images.shape[2] == self.resize else self._resized(images)
        images = images[:, :, self.start : self.start + self.crop, self.start : self.start + self.crop]
        return self.encoder(images)

    def _resized(self, images: Tensor) -> Tensor:
        if not self.as_pillow or self.interpolation == "nearest":
            smooths = images.shape[2] > self.resize and self.interpolation != "nearest"
            return F.interpolate(images, self.resize, mode=self.interpolation, antialias=smooths)
        # Pillow rounds to bytes after each direction. An enlarged image is so smooth that a ViT notices.
        pixels = images * self.std + self.mean
        for shape in ((images.shape[2], self.resize), self.resize):
            # Only with `antialias` is torch's bicubic kernel the same as Pillow's.
            pixels = F.interpolate(pixels, shape, mode=self.interpolation, antialias=True).clamp(0, 255)
            pixels = pixels + ((pixels + 0.5).floor() - pixels).detach()
        return (pixels - self.mean) / self.std
