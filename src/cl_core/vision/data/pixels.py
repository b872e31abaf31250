"""Turns an image, as people save it, into square 8-bit RGB."""

import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from PIL import ExifTags, Image, ImageOps

from cl_core.errors import UserError

MAX_PIXELS = 150_000_000
MAX_FILE_BYTES = 1 << 30
TURNS = {2: "FLIP_LEFT_RIGHT", 3: "ROTATE_180", 4: "FLIP_TOP_BOTTOM", 5: "TRANSPOSE"}
TURNS |= {6: "ROTATE_270", 7: "TRANSVERSE", 8: "ROTATE_90"}
"""By EXIF orientation."""


@dataclass(frozen=True)
class Picture:
    label: str
    name: str
    """Where it is, for messages."""
    content: Callable[[], bytes | np.ndarray]
    """An encoded file, or pixels as height x width (x channels) of uint8."""
    stamp: str | None = None
    """Changes whenever the content may have. With it, a scan need not read the image twice."""


@dataclass(frozen=True)
class Levels:
    """The values of an image, as stored and in 8 bits."""

    low: float
    high: float
    darkest: int
    brightest: int
    is_scale_guessed: bool


def decode(content: bytes | np.ndarray | Image.Image, name: str, size: int) -> np.ndarray:
    """Scale the shorter side to `size` and cut out the centre. Transparent parts become white."""
    with _reading(name):
        image = _in_rgb(_open(content, name, size), name)
        return np.asarray(ImageOps.fit(image, (size, size), Image.Resampling.BILINEAR))


def decode_whole(content: bytes | np.ndarray, name: str, size: int) -> tuple[np.ndarray, float]:
    """All of it, squeezed into a square, and its width over its height."""
    with _reading(name):
        image = _in_rgb(_open(content, name, size), name)
        return np.asarray(image.resize((size, size), Image.Resampling.BILINEAR)), image.width / image.height


def levels_of(content: bytes | np.ndarray, name: str) -> Levels:
    with _reading(name):
        image = _open(content, name, size=8)
        decoded = np.asarray(_in_rgb(image, name))
        stored = np.asarray(image) if _is_deep(image) else decoded
    return Levels(float(stored.min()), float(stored.max()), int(decoded.min()), int(decoded.max()), image.mode == "F")


def stretched(content: bytes | np.ndarray, name: str, pixel_range: tuple[float, float]) -> np.ndarray:
    """In 8 bits, with the ends of `pixel_range` as black and white."""
    if isinstance(content, bytes):
        with _reading(name):
            image = _open(content, name, size=None)
            content = np.asarray(image if _is_deep(image) else _in_rgb(image, name))
    if content.dtype.kind not in "biuf" or np.isnan(content).any():
        raise UserError(f"{name}: some pixels are not numbers. Replace them.")
    low, high = pixel_range
    return np.round(255 * ((content.astype(np.float32) - low) / (high - low)).clip(0, 1)).astype(np.uint8)


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except (Image.DecompressionBombError, MemoryError):
        raise _too_large(name) from None
    except Exception as error:  # Each of Pillow's decoders raises its own.
        cause = "no known format" if isinstance(error, Image.UnidentifiedImageError) else error
        raise UserError(f"{name}: this image is corrupt ({cause}). Replace or remove it.") from None


def _is_deep(image: Image.Image) -> bool:
    return image.mode.startswith("I") or image.mode == "F"


def _in_rgb(image: Image.Image, name: str) -> Image.Image:
    if _is_deep(image):
        # Pillow's own conversion clips at 255, which turns a 16-bit image white.
        pixels = np.asarray(image)
        image = Image.fromarray(to_uint8(pixels.astype(np.uint16) if _is_16_bit(image) else pixels, name))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def _open(content: bytes | np.ndarray | Image.Image, name: str, size: int | None) -> Image.Image:
    if not isinstance(content, bytes):
        return Image.fromarray(content) if isinstance(content, np.ndarray) else content
    with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
        image = Image.open(io.BytesIO(content))
    if image.width * image.height > MAX_PIXELS:
        raise _too_large(name)
    if size:
        image.draft(None, (2 * size, 2 * size))
    return upright(image)


def upright(image: Image.Image) -> Image.Image:
    """Pillow's own function writes all tags back, and fails on an odd one."""
    image.load()
    turn = TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    return image if turn is None else image.transpose(Image.Transpose[turn])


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
        raise UserError(
            f"{name}: pixels run from {low} to {high}. Set `pixel_range`, or save them from 0 to 1 or from 0 to 255."
        )
    return np.round(pixels * (255.0 if high <= 1 else 1.0)).astype(np.uint8)
