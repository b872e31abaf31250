"""Turns an image, as people save it, into square 8-bit RGB."""

import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageOps

from cl_core.errors import UserError

MAX_PIXELS = 150_000_000
MAX_FILE_BYTES = 1 << 30


@dataclass(frozen=True)
class Picture:
    label: str
    name: str
    """Where it is, for messages."""
    content: Callable[[], bytes | np.ndarray]
    """An encoded file, or pixels as height x width (x channels) of uint8."""
    stamp: str | None = None
    """Changes whenever the content may have. With it, a scan need not read the image twice."""


def decode(content: bytes | np.ndarray | Image.Image, name: str, size: int) -> np.ndarray:
    """Scale the shorter side to `size` and cut out the centre. Transparent parts become white."""
    try:
        content = _open(content, name, size) if isinstance(content, bytes) else content
        image = Image.fromarray(content) if isinstance(content, np.ndarray) else content
        if image.mode.startswith("I") or image.mode == "F":
            # Pillow's own conversion clips at 255, which turns a 16-bit image white.
            pixels = np.asarray(image)
            image = Image.fromarray(to_uint8(pixels.astype(np.uint16) if _is_16_bit(image) else pixels, name))
        if image.has_transparency_data:
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        return np.asarray(ImageOps.fit(image.convert("RGB"), (size, size), Image.Resampling.BILINEAR))
    except (Image.DecompressionBombError, MemoryError):
        raise _too_large(name) from None
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        cause = "no known format" if isinstance(error, Image.UnidentifiedImageError) else error
        raise UserError(f"{name}: this image is corrupt ({cause}). Replace or remove it.") from None


def _open(content: bytes, name: str, size: int) -> Image.Image:
    with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
        image = Image.open(io.BytesIO(content))
    if image.width * image.height > MAX_PIXELS:
        raise _too_large(name)
    image.draft(None, (2 * size, 2 * size))
    return ImageOps.exif_transpose(image)


def _is_16_bit(image: Image.Image) -> bool:
    pixels = np.asarray(image)
    return image.mode != "F" and pixels.min() >= 0 and pixels.max() <= 65535


def _too_large(name: str) -> UserError:
    return UserError(f"{name}: this image has more than {MAX_PIXELS:,} pixels. Scale it down.")


def to_uint8(pixels: np.ndarray, name: str) -> np.ndarray:
    if pixels.dtype == np.uint8:
        return pixels
    if pixels.dtype == np.uint16:
        return ((pixels.astype(np.uint32) + 128) // 257).astype(np.uint8)
    if pixels.dtype.kind not in "biuf":
        raise UserError(f"{name}: pixels must be numbers, not {pixels.dtype}. Save them as uint8.")
    low, high = pixels.min(), pixels.max()
    if not 0 <= low <= high <= 255:
        raise UserError(f"{name}: pixels run from {low} to {high}. Save them from 0 to 1, or from 0 to 255.")
    return np.round(pixels * (255.0 if high <= 1 else 1.0)).astype(np.uint8)
