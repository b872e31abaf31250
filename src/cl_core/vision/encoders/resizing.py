"""An encoder behind its publisher's resizing and central crop."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cl_core.config.vision import Network, Resizing


class Resized(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, encoder: nn.Module, network: Network, resizing: Resizing) -> None:
        super().__init__()
        self.encoder, self.side, self.mode = encoder, resizing.resize, resizing.interpolation
        self.kept = slice(resizing.start, resizing.start + resizing.crop)
        for name in ("mean", "std"):
            self.register_buffer(name, 255 * torch.tensor(getattr(network, name)).view(3, 1, 1), persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        images = images if images.shape[2] == self.side else self._resized(images)
        return self.encoder(images[:, :, self.kept, self.kept])

    def _resized(self, images: Tensor) -> Tensor:
        if self.mode == "nearest":
            return F.interpolate(images, self.side)
        # Pillow rounds to bytes after each direction. An enlarged image is so smooth that a ViT notices.
        pixels = images * self.std + self.mean
        for shape in ((images.shape[2], self.side), self.side):
            # Only with `antialias` is torch's bicubic kernel the same as Pillow's.
            pixels = F.interpolate(pixels, shape, mode=self.mode, antialias=True).clamp(0, 255)
            pixels = pixels + ((pixels + 0.5).floor() - pixels).detach()
        return (pixels - self.mean) / self.std
