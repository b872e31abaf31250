"""An image whose pixels decode is read, and gives the same pixels, whatever its metadata holds."""

import io
import random
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from cl_core.errors import UserError
from cl_core.vision.data.decoding import Decoding
from cl_core.vision.data.pixels import decode
from cl_core.vision.data.traits import traits_of, unread_part

PIXELS = np.random.RandomState(0).randint(0, 256, (8, 8, 3), np.uint8)
PNG_CHUNKS = [b"tEXt", b"zTXt", b"iTXt", b"iCCP", b"gAMA", b"cHRM", b"sRGB", b"pHYs", b"eXIf", b"acTL", b"prVt"]
JPEG_SEGMENTS = [(0xE0, b"JFIF"), (0xE1, b"Exif\0\0"), (0xE1, b"http://ns.adobe.com/xap/1.0/\0"), (0xFE, b"")]
JPEG_SEGMENTS += [(0xE2, b"ICC_PROFILE\0"), (0xE2, b"MPF\0"), (0xED, b"Photoshop 3.0\08BIM"), (0xEE, b"Adobe")]
TIFF_TAGS = [254, 270, 271, 282, 283, 296, 305, 306, 330, 700, 33723, 34377, 34665, 34675, 34853, 40965, 50000]


def saved(kind, image=None, **options):
    (image or Image.fromarray(PIXELS)).save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def odd_entry(stream, tag):
    value = stream.choice([0, 1, 9, 10**6, stream.getrandbits(32)])
    return struct.pack("<HHII", tag, stream.randint(0, 14), stream.choice([0, 1, 2, 5, 10**6]), value)


def junk(stream):
    """Noise, or a directory of EXIF tags with the wrong types and sizes."""
    entries = b"".join(odd_entry(stream, x) for x in stream.sample([*TIFF_TAGS, 45057, 45058], 4))
    return stream.choice(
        [stream.randbytes(stream.randint(0, 5)), b"k\0\7", b"II*\0\x08\0\0\0\4\0" + entries + bytes(4)]
    )


def with_chunk(png, kind, data, at=33, fault=0):
    return (
        png[:at] + struct.pack(f">I4s{len(data)}sI", len(data), kind, data, zlib.crc32(kind + data) ^ fault) + png[at:]
    )


def with_segment(jpeg, marker, data):
    return jpeg[:2] + struct.pack(">BBH", 0xFF, marker, len(data) + 2) + data + jpeg[2:]


def odd_png(stream, clean):
    at = stream.choice([33, len(clean) - 12])
    return with_chunk(clean, stream.choice(PNG_CHUNKS), junk(stream), at, stream.choice([0, 0, 1]))


def odd_jpeg(stream, clean):
    marker, start = stream.choice(JPEG_SEGMENTS)
    return with_segment(clean, marker, start + junk(stream)[: 5 if start == b"Adobe" else None])


def odd_tiff(stream, clean):
    """A new directory at the end, with further tags and perhaps a link to nowhere."""
    [at] = struct.unpack_from("<I", clean, 4)
    entries = [clean[at + 2 + 12 * n :][:12] for n in range(clean[at])]
    entries += [odd_entry(stream, tag) for tag in stream.sample(TIFF_TAGS, 2)]
    entries.sort(key=lambda entry: entry[1::-1])
    directory = struct.pack("<H", len(entries)) + b"".join(entries) + struct.pack("<I", stream.choice([0, 0, 10**6]))
    return clean[:4] + struct.pack("<I", len(clean)) + clean[8:] + directory


def odd_webp(stream, clean):
    return saved("WEBP", lossless=True, exif=junk(stream), xmp=junk(stream), icc_profile=junk(stream))


@pytest.mark.parametrize(
    ("kind", "options", "spoil"),
    [
        ("PNG", {}, odd_png),
        ("JPEG", {}, odd_jpeg),
        ("TIFF", {}, odd_tiff),
        ("TIFF", {"compression": "tiff_lzw"}, odd_tiff),
        ("WEBP", {"lossless": True}, odd_webp),
    ],
)
def test_no_metadata_changes_what_is_read(kind, options, spoil):
    clean = saved(kind, **options)
    expected = np.asarray(Image.open(io.BytesIO(clean)))
    for seed in range(200):
        content, name = spoil(random.Random(seed), clean), f"seed {seed}"
        np.testing.assert_array_equal(decode(content, name, 8), expected, name)
        np.testing.assert_array_equal(Decoding(bands=[3, 2, 1]).applied(content, name), expected[..., ::-1], name)
        assert traits_of(content, name, unread_part(content, name)) == traits_of(clean, name, "")


def test_orientation_and_transparency_outlive_the_odd_metadata_beside_them():
    exif, huge = Image.Exif(), b"k\0\0" + zlib.compress(bytes(1 << 21))
    exif[0x0112] = 6
    png = with_chunk(saved("PNG", exif=exif, transparency=tuple(PIXELS[0, 0].tolist())), b"zTXt", huge)
    expected = PIXELS.copy()
    expected[0, 0] = 255
    np.testing.assert_array_equal(decode(png, "a", 8), np.rot90(expected, -1))
    jpeg = saved("JPEG", exif=exif)
    stored = np.asarray(Image.open(io.BytesIO(jpeg)))
    np.testing.assert_array_equal(decode(with_segment(jpeg, 0xEE, b"Adobe"), "a", 8), np.rot90(stored, -1))


@pytest.mark.parametrize("mode", ["RGB", "L", "P"])
@pytest.mark.parametrize("length", [0, 1, 300])
def test_a_transparency_of_the_wrong_length_is_passed_over(mode, length):
    clean = saved("PNG", image := Image.fromarray(PIXELS // 2).convert(mode))
    odd = with_chunk(clean, b"tRNS", b"\xff" * length, clean.index(b"IDAT") - 4)
    np.testing.assert_array_equal(decode(odd, "a", 8), image.convert("RGB"))


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "TIFF"])
def test_an_image_that_lacks_pixels_is_still_corrupt(kind):
    with pytest.raises(UserError, match="a: this image is corrupt"):
        decode(saved(kind)[:-40], "a", 8)
