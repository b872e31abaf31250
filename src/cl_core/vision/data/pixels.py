"""Turns an image, as people save it, into square 8-bit RGB."""

import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from PIL import ExifTags, Image, ImageOps

from cl_core.config.schema import Split
from cl_core.errors import UserError
from cl_core.vision.data.metadata import without_metadata

T = TypeVar("T")
MAX_PIXELS = 150_000_000
MAX_FILE_BYTES = 1 << 30
PALETTE_SIZE = 256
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
    split: Split | None = None
    """Where a column says that."""
    group: str | None = None


def read_content(picture: Picture) -> bytes | np.ndarray:
    try:
        return picture.content()
    except OSError as error:
        raise UserError(f"{picture.name}: cannot read this image ({error.strerror}).") from None


def decode(content: bytes | np.ndarray | Image.Image, name: str, size: int, fit: str | None = None) -> np.ndarray:
    """Scale the shorter side to `size` and cut out the centre, unless `fit` is `squash` or `border[:COLOUR]`."""
    with reading(name):
        image, shape = in_rgb(opened(content, name, size), name), (size, size)
        way, _, colour = (fit or "crop").partition(":")
        if way == "border":
            return np.asarray(ImageOps.pad(image, shape, Image.Resampling.BILINEAR, colour or "black"))
        return np.asarray(
            (Image.Image.resize if way == "squash" else ImageOps.fit)(image, shape, Image.Resampling.BILINEAR)
        )


def decode_whole(content: bytes | np.ndarray, name: str, size: int) -> tuple[np.ndarray, float]:
    """All of it, squeezed into a square, and its width over its height."""
    with reading(name):
        image = in_rgb(opened(content, name, size), name)
        return np.asarray(image.resize((size, size), Image.Resampling.BILINEAR)), image.width / image.height


@contextmanager
def reading(name: str) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except (Image.DecompressionBombError, MemoryError):
        raise _too_large(name) from None
    except Exception as error:  # Each of Pillow's decoders raises its own.
        cause = "no known format" if isinstance(error, Image.UnidentifiedImageError) else error
        raise UserError(f"{name}: this image is corrupt ({cause}). Replace or remove it.") from None


def is_deep(image: Image.Image) -> bool:
    return image.mode.startswith("I") or image.mode == "F"


def in_rgb(image: Image.Image, name: str) -> Image.Image:
    """Transparent parts become white."""
    if is_deep(image):
        # Pillow's own conversion clips at 255, which turns a 16-bit image white.
        pixels = np.asarray(image)
        image = Image.fromarray(to_uint8(pixels.astype(np.uint16) if _is_16_bit(image) else pixels, name))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def opened(content: bytes | np.ndarray | Image.Image, name: str, size: int | None) -> Image.Image:
    if not isinstance(content, bytes):
        return Image.fromarray(content) if isinstance(content, np.ndarray) else content

    def load(image: Image.Image) -> Image.Image:
        if size:
            image.draft(None, (2 * size, 2 * size))
        if isinstance(opacities := image.info.get("transparency"), bytes):
            image.info["transparency"] = opacities[:PALETTE_SIZE]
        return upright(image)

    return from_file(content, name, load)


def from_file(content: bytes, name: str, read: Callable[[Image.Image], T]) -> T:
    """What `read` makes of the unloaded image. If that fails, it gets the file with less and less of its metadata."""
    # Pillow warns of odd tags, and of sizes that `MAX_PIXELS` allows.
    with warnings.catch_warnings(action="ignore"):
        try:
            return read(_unloaded(content, name))
        except (UserError, MemoryError):
            raise
        except Exception:  # Each of Pillow's parsers raises its own.
            for keeps_orientation in (True, False):
                with suppress(Exception):
                    return read(_unloaded(without_metadata(content, keeps_orientation), name))
            raise


def _unloaded(content: bytes, name: str) -> Image.Image:
    image = Image.open(io.BytesIO(content))
    if image.width * image.height > MAX_PIXELS:
        raise _too_large(name)
    return image


def upright(image: Image.Image) -> Image.Image:
    """Pillow's own function writes all tags back, and fails on an odd one."""
    image.load()
    try:
        turn = TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # Viewers too show an image as it is stored if they cannot read its EXIF.
        turn = None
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
