"""An archive in parts of a given size, for a machine that can be sent only so much at a time."""

import hashlib
import json
import shutil
import tarfile
import tempfile
from collections.abc import Mapping
from pathlib import Path

MANIFEST = "parts.json"


def write_parts(contents: Mapping[str, Path], folder: Path, part_bytes: int) -> list[Path]:
    """`contents` has each file or folder under the name that it will have when unpacked."""
    folder.mkdir(exist_ok=True)
    for old in folder.glob("part-*"):
        old.unlink()
    checksums: dict[str, str] = {}
    with tempfile.TemporaryFile(dir=folder) as archive:
        with tarfile.open(fileobj=archive, mode="w:gz", compresslevel=6, dereference=True) as tar:
            for name, path in contents.items():
                tar.add(path, name)
        archive.seek(0)
        while data := archive.read(part_bytes):
            name = f"part-{len(checksums):03}"
            (folder / name).write_bytes(data)
            checksums[name] = hashlib.sha256(data).hexdigest()
    (folder / MANIFEST).write_text(json.dumps(checksums, indent=1))
    return [folder / name for name in (MANIFEST, *checksums)]


def unpack(folder: Path, target: Path, replaced: Path) -> None:
    """Once for each set of parts. `replaced` is a folder of the archive that must keep nothing of an earlier one."""
    manifest, done = (folder / MANIFEST).read_text(), replaced / MANIFEST
    if done.exists() and done.read_text() == manifest:
        return
    parts = {folder / name: checksum for name, checksum in json.loads(manifest).items()}
    if lacking := [x.name for x in parts if not x.exists() or hashlib.sha256(x.read_bytes()).hexdigest() != parts[x]]:
        raise SystemExit(f"Error: these parts are missing from {folder}, or damaged: {', '.join(lacking)}. Send them.")
    shutil.rmtree(replaced, ignore_errors=True)
    with tempfile.TemporaryFile(dir=folder) as archive:
        for part in parts:
            archive.write(part.read_bytes())
        archive.seek(0)
        with tarfile.open(fileobj=archive) as tar:
            # Debian 12's Python 3.11.2 has no filters.
            tar.extraction_filter = getattr(tarfile, "data_filter", None)
            tar.extractall(target)
    done.write_text(manifest)
