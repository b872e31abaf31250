"""What `forget` removes of some classes: their images, their features, and the buffers that hold any."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from cl_core.plan.model import SCANS, SCRATCH_FOLDER
from cl_core.report.scores.results import Row
from cl_core.store.records import Record, kept_files
from cl_core.store.steps import BUFFER
from cl_core.use.removals import Forgetter, Removal, deletion
from cl_core.vision.data.class_names import stored_name
from cl_core.vision.data.scanning import scans_of
from cl_core.vision.kinds import EncodeImages, PrepareImages


class ForgottenImages(Forgetter):
    what = "class"

    def known(self) -> set[str]:
        prepared = (x for x in self.records.values() if x["kind"] == PrepareImages.kind)
        buffered = {stored_name(name, ()) for record in self.records.values() for name in _buffered(record)}
        return buffered | {name for record in prepared for name in record["facts"]["classes"]}

    def removals(self) -> Iterator[Removal]:
        for file in scans_of(SCRATCH_FOLDER / SCANS, self.names):
            yield deletion(file, "the names and thumbnails of scanned images")
        for step, record in self.records.items():
            for name, what in (x for x in self._files_of(record) if x[0] in kept_files(record)):
                yield Removal(self.store.folder(step) / name, what, partial(self.store.forget, step, name))

    def _files_of(self, record: Record) -> Iterator[tuple[str, str]]:
        if record["kind"] in (PrepareImages.kind, EncodeImages.kind):
            entries, main = record["facts"]["classes"], "images" if record["kind"] == PrepareImages.kind else "features"
            for name in filter(self._is_meant, entries):
                for role, what in (("file", main), ("whole", "whole photos"), ("aspects", "shapes")):
                    if role in entries[name]:
                        yield entries[name][role], f"{entries[name]['count']} {what} of {name}"
        elif any(count and self._is_meant(name) for name, count in _buffered(record).items()):
            yield BUFFER, "a whole buffer, with some of these images"

    def _is_meant(self, name: str) -> bool:
        """A distorted class goes with the one that it is made from."""
        return stored_name(name, self.names) in self.names

    def has_learned(self, tasks: Mapping[str, Any]) -> bool:
        return any(isinstance(classes, list) and any(map(self._is_meant, classes)) for classes in tasks.values())

    def may_hold(self, file: Path) -> bool:
        return file.suffix == ".npy" or file.name == BUFFER

    def remaining_rows(self, file: Path, rows: list[Row]) -> tuple[list[Row], str]:
        def unnamed(row: Row) -> Row:
            return {name: x for name, x in row.items() if name != "file" or not self._is_meant(row["label"])}

        return list(map(unnamed, rows)), "the names of image files"


def _buffered(record: Record) -> dict[str, int]:
    facts = record["facts"]
    return dict.fromkeys(facts["may_be_buffered"], 1) if "may_be_buffered" in facts else facts.get("buffered", {})
