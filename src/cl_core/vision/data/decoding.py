"""What a data set says of its pixels: which channels are the colours, and which values are black and white."""

from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageSequence

from cl_core.errors import UserError
from cl_core.vision.data.pixels import from_file, in_rgb, is_deep, opened, reading, to_uint8, upright


@dataclass(frozen=True)
class Decoding:
    pixel_range: tuple[float, float] | None = None
    bands: list[int] | None = None

    def applied(self, content: bytes | np.ndarray, name: str) -> bytes | np.ndarray:
        """A file stays as it is unless one of these is set. Pixels come back in 8 bits."""
        if isinstance(content, bytes):
            if not self.bands and not self.pixel_range:
                return content
            with reading(name):
                content = _all_bands(content, name) if self.bands else _stored_values(content, name)
        if self.bands:
            content = np.atleast_3d(content)
            if max(self.bands) > content.shape[2]:
                raise UserError(
                    f"{name}: only {content.shape[2]} channel(s) can be read. Correct `bands`, or save NPZ."
                )
            content = content[..., np.array(self.bands) - 1]
        content = content[..., 0] if content.shape[2:] == (1,) else content
        return _stretched(content, name, *self.pixel_range) if self.pixel_range else to_uint8(content, name)


def _all_bands(content: bytes, name: str) -> np.ndarray:
    def channels(page: Image.Image) -> np.ndarray:
        if page.mode in ("P", "1", "CMYK"):
            page = page.convert("RGBA" if page.has_transparency_data else "RGB")
        return np.atleast_3d(np.asarray(page))

    pages = from_file(content, name, lambda image: [channels(upright(x)) for x in ImageSequence.Iterator(image)])
    return np.concatenate([page for page in pages if page.shape[:2] == pages[0].shape[:2]], axis=2)


def _stored_values(content: bytes, name: str) -> np.ndarray:
    image = opened(content, name, size=None)
    return np.asarray(image if is_deep(image) else in_rgb(image, name))


def _stretched(pixels: np.ndarray, name: str, low: float, high: float) -> np.ndarray:
    if pixels.dtype.kind not in "biuf" or np.isnan(pixels).any():
        raise UserError(f"{name}: some pixels are not numbers. Replace them.")
    return np.round(255 * ((pixels.astype(np.float32) - low) / (high - low)).clip(0, 1)).astype(np.uint8)
