"""An encoder behind its publisher's resizing and central crop."""

from torch import Tensor, nn
from torch.nn import functional as F

from cl_core.config.vision import Network
from cl_core.vision.augment import denormalise, normalise


class Resized(nn.Module):
    def __init__(
        self, encoder: nn.Module, network: Network, resize: int, crop: int, interpolation: str, as_pillow: bool = False
    ) -> None:
        super().__init__()
        self.encoder, self.network = encoder, network
        self.resize, self.crop, self.interpolation, self.as_pillow = resize, crop, interpolation, as_pillow

    def forward(self, images: Tensor) -> Tensor:
        if images.shape[2] != self.crop:
            start = round((self.resize - self.crop) / 2)
            images = self._resized(images)[:, :, start : start + self.crop, start : start + self.crop]
        return self.encoder(images)

    def _resized(self, images: Tensor) -> Tensor:
        if not self.as_pillow or self.interpolation == "nearest":
            smooths = images.shape[2] > self.resize and self.interpolation != "nearest"
            return F.interpolate(images, self.resize, mode=self.interpolation, antialias=smooths)
        # Pillow rounds to bytes after each direction. An enlarged image is so smooth that a ViT notices.
        pixels = 255 * denormalise(images, self.network)
        for shape in ((images.shape[2], self.resize), self.resize):
            # Only with `antialias` is torch's bicubic kernel the same as Pillow's.
            pixels = F.interpolate(pixels, shape, mode=self.interpolation, antialias=True).clamp(0, 255)
            pixels = pixels + ((pixels + 0.5).floor() - pixels).detach()
        return normalise(pixels, self.network)
