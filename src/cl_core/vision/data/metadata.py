"""Takes the metadata out of an image file, since Pillow refuses a whole image for one odd entry."""

import struct
import zlib

PNG, JPEG = b"\x89PNG\r\n\x1a\n", b"\xff\xd8"
TIFFS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
TRANSPARENCY_BYTES = {0: (2,), 2: (6,), 3: range(1, 257)}
"""By a PNG's colour type."""
PIXEL_TAGS = {256, 257, 258, 259, 262, 266, 273, 277, 278, 279, 284, 292, 293, 317, 320, 322, 323, 324, 325, 338, 339}
PIXEL_TAGS |= {347, *range(512, 522), 529, 530, 531, 532}
ORIENTATION_TAG = 274


def without_metadata(content: bytes, keeps_orientation: bool) -> bytes:
    """Of PNG, JPEG and TIFF. Pillow does not parse the metadata of other formats while it decodes them."""
    if content.startswith(PNG):
        return _bare_png(content, keeps_orientation)
    if content.startswith(JPEG):
        return _bare_jpeg(content, keeps_orientation)
    return _bare_tiff(content, keeps_orientation) if content.startswith(TIFFS) else content


def _bare_png(content: bytes, keeps_orientation: bool) -> bytes:
    kept, at, colour_type = [PNG], len(PNG), content[25]
    while at + 12 <= len(content):
        length, kind = struct.unpack_from(">I4s", content, at)
        chunk, at = content[at : at + length + 12], at + length + 12
        is_transparency = kind == b"tRNS" and length in TRANSPARENCY_BYTES.get(colour_type, ())
        if kind in (b"IHDR", b"PLTE", b"IDAT"):
            kept.append(chunk)
        elif is_transparency or (kind == b"eXIf" and keeps_orientation):
            kept.append(chunk[:-4] + struct.pack(">I", zlib.crc32(chunk[4:-4])))
    return b"".join(kept)


def _bare_jpeg(content: bytes, keeps_orientation: bool) -> bytes:
    kept, at = [JPEG], len(JPEG)
    # Up to the start of the scan.
    while (marker := content[(at := content.index(b"\xff", at)) + 1]) != 0xDA:
        if marker in (0, 0xFF):
            at += 1
            continue
        end = at + 2 + max(2, struct.unpack_from(">H", content, at + 2)[0])
        data = content[at + 4 : end]
        names_colours = data.startswith((b"JFIF", b"Adobe")) and len(data) >= 12
        is_metadata = marker >= 0xE0
        if not is_metadata or names_colours or (data.startswith(b"Exif") and keeps_orientation):
            kept.append(content[at:end])
        at = end
    return b"".join([*kept, content[at:]])


def _bare_tiff(content: bytes, keeps_orientation: bool) -> bytes:
    """Each page's directory is shortened where it lies, so all offsets stay true."""
    order, is_big = "<" if content.startswith(b"II") else ">", b"+" in content[:4]
    count, entry, offset = (struct.Struct(order + x) for x in (("Q", "H18s", "Q") if is_big else ("H", "H10s", "I")))
    bare, link, seen = bytearray(content), offset.size, set[int]()
    wanted = PIXEL_TAGS | ({ORIENTATION_TAG} if keeps_orientation else set())
    while 0 < (at := offset.unpack_from(bare, link)[0]) < len(content) - count.size and at not in seen:
        seen.add(at)
        first = at + count.size
        end = first + entry.size * count.unpack_from(content, at)[0]
        if end + offset.size > len(content):
            break
        kept = [entry.pack(*x) for x in entry.iter_unpack(content[first:end]) if x[0] in wanted]
        directory = b"".join([count.pack(len(kept)), *kept, content[end : end + offset.size]])
        bare[at : at + len(directory)], link = directory, at + len(directory) - offset.size
    offset.pack_into(bare, link, 0)
    return bytes(bare)
