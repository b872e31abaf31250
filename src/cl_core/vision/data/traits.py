"""What planning measures of each image, once: what decoding would lose, and what it looks like."""

import hashlib
from contextlib import suppress
from functools import cache
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image

from cl_core.vision.data.pixels import from_file, in_rgb, is_deep, opened, reading

SKETCH_SIDE, SKETCH_BITS = 16, 512
LOSSES = {
    "pages": "have further pages, which are not read",
    "bands": "have further channels, which are not read",
    "veil": "have a fourth channel that is read as opacity, and does not look like it",
    "white": "are white on a transparent canvas, which becomes white too",
}


class Traits(NamedTuple):
    pixels: str
    """The digest of the decoded image."""
    sketch: str
    """Bits that hardly change when it is saved again or scaled. Empty for an image of one colour."""
    colour: list[int]
    aspect: float
    """Its longer side over its shorter one."""
    loss: str
    """A key of LOSSES, or empty."""
    low: float
    high: float
    """Its values as they are stored."""
    darkest: int
    brightest: int
    is_float: bool


def traits_of(content: bytes | np.ndarray, name: str, loss: str) -> Traits:
    with reading(name):
        image = opened(content, name, size=2 * SKETCH_SIDE)
        rgb = in_rgb(image, name)
        decoded = np.asarray(rgb)
        stored = np.asarray(image) if is_deep(image) else decoded
        small = np.asarray(rgb.resize((SKETCH_SIDE, SKETCH_SIDE), Image.Resampling.BILINEAR), np.float32)
    colour = small.mean(axis=(0, 1))
    pattern = (small - colour.round()).ravel()
    # Whole numbers add up exactly, so every machine gets the same bits.
    sketch = np.packbits(_directions() @ pattern > 0).tobytes().hex() if np.abs(pattern).max() > 2 else ""
    return Traits(
        digest_of(decoded),
        sketch,
        [round(x) for x in (*colour.tolist(), float(np.abs(pattern).mean()))],
        max(image.size) / min(image.size),
        loss or _hidden_by_opacity(image),
        float(stored.min()),
        float(stored.max()),
        darkest=int(decoded.min()),
        brightest=int(decoded.max()),
        is_float=image.mode == "F",
    )


def digest_of(content: bytes | np.ndarray) -> str:
    data = content if isinstance(content, bytes) else str(content.shape).encode() + content.tobytes()
    return hashlib.sha256(data).hexdigest()[:32]


@cache
def _directions() -> np.ndarray:
    return np.random.RandomState(0).choice([-1, 1], (SKETCH_BITS, 3 * SKETCH_SIDE**2)).astype(np.float32)


def unread_part(content: bytes | np.ndarray, name: str) -> str:
    if not isinstance(content, bytes):
        return ""
    with reading(name):
        return from_file(content, name, _unread_part)


def _unread_part(image: Image.Image) -> str:
    if getattr(image, "tag_v2", {}).get(ExifTags.Base.SamplesPerPixel, 0) > len(image.mode.removesuffix("X")):
        return "bands"
    # A camera's second picture, or a smaller page, is a preview. A page that does not open has nothing to lose.
    with suppress(EOFError, OSError, SyntaxError, TypeError, ValueError):
        if getattr(image, "is_animated", False) and image.format != "MPO":
            size = image.size
            image.seek(1)
            return "pages" * (image.size == size)
    return ""


def _hidden_by_opacity(image: Image.Image) -> str:
    if not image.has_transparency_data:
        return ""
    pixels = np.asarray(image.convert("RGBA"))
    alpha = pixels[..., 3]
    # A true opacity is all or nothing, but for edges. One of nothing throughout hides a whole picture.
    if np.isin(alpha, (0, 255)).mean() < 0.5 or (alpha.max() < 32 and np.ptp(pixels[..., :3]) > 0):
        return "veil"
    shown = pixels[alpha > 127, :3]
    return "white" * bool((alpha == 0).mean() > 0.1 and len(shown) and (shown.min(axis=1) >= 235).mean() > 0.5)
