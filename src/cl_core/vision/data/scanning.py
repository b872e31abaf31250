"""Reads every image of a source once, names it by its content, and remembers that for later commands."""

import sys
import time
from collections.abc import Collection, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from cl_core.data.findings import Findings
from cl_core.files import digest, read_note, write_json
from cl_core.vision.data.pixels import read_content
from cl_core.vision.data.sources import Source
from cl_core.vision.data.traits import Traits, digest_of, traits_of, unread_part

UNMEASURED = Traits("", "", [], 1, "", 0, 255, 0, 255, False)


class Seen(NamedTuple):
    label: str
    digest: str
    """Of its file, or of its pixels where it has none."""
    name: str
    group: str | None
    traits: Traits


Scan = list[Seen]
"""In the source's order."""


def scan(source: Source, cache_folder: Path, findings: Findings) -> Scan:
    """Decode each image once, so that a corrupt one is named now. Later scans skip the unchanged ones."""
    cache_file = cache_folder / f"{digest(asdict(source))[:24]}.json"
    cache = read_note(cache_file)
    stamps: dict[str, str] = cache.get("stamps", {})
    known: dict[str, Any] = dict(cache.get("traits", {}))
    found: Scan = []
    fresh_stamps, last_report = {}, time.monotonic()
    for picture in source.pictures(findings):
        stamp = picture.stamp and f"{picture.name} {picture.stamp}"
        own = stamps.get(stamp) if stamp else None
        if own is None:
            stored = read_content(picture)
            own = digest_of(content := source.decoding.applied(stored, picture.name))
            if own not in known and (source.copies or isinstance(stored, bytes)):
                loss = "" if source.decoding.bands else unread_part(stored, picture.name)
                known[own] = list(traits_of(content, picture.name, loss))
        if stamp:
            fresh_stamps[stamp] = own
        found.append(Seen(picture.label, own, picture.name, picture.group, Traits(*known.get(own, UNMEASURED))))
        if time.monotonic() - last_report > 20:
            last_report = time.monotonic()
            print(f"Checked {len(found):,} images of {source.path}", file=sys.stderr)
    traits = {x.digest: known[x.digest] for x in found if x.digest in known}
    if (fresh := {"classes": sorted({x.label for x in found}), "stamps": fresh_stamps, "traits": traits}) != cache:
        write_json(cache_file, fresh)
    return found


def scans_of(cache_folder: Path, classes: Collection[str]) -> Iterator[Path]:
    """The files that may hold the names and sketches of these classes' images."""
    files = sorted(cache_folder.glob("*.json"))
    return (file for file in files if not set(read_note(file).get("classes", classes)).isdisjoint(classes))
