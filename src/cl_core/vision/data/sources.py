"""Where a split's images come from."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from cl_core.config.schema import Split
from cl_core.data.findings import Findings
from cl_core.data.tables.records import Layout
from cl_core.metrics.labels import composed
from cl_core.vision.data import benchmarks, idx
from cl_core.vision.data.class_names import ClassName
from cl_core.vision.data.columns import Columns
from cl_core.vision.data.decoding import Decoding
from cl_core.vision.data.folders import folder_pictures
from cl_core.vision.data.listed import ImageTable
from cl_core.vision.data.packed import Arrays
from cl_core.vision.data.pixels import Picture


@dataclass(frozen=True)
class Source:
    reader: str
    path: str = ""
    part: Split | None = None
    """Of an archive or an NPZ file that holds several."""
    mark: Split | None = None
    """Only the images that a column puts into this split."""
    classes: list[str] | None = None
    columns: Columns = field(default_factory=Columns)
    decoding: Decoding = field(default_factory=Decoding)
    folder: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    copies: Literal["pixels", "near"] | None = None
    """What counts as one picture when a split is drawn. In a shipped set, only equal files of one class do."""
    domains: "dict[str, Source] | None" = None

    def table(self, findings: Findings) -> ImageTable:
        return ImageTable(Path(self.path), self.columns, Layout(self.encoding, sheet=self.sheet), findings.warn)

    def pictures(self, findings: Findings) -> Iterator[Picture]:
        if self.domains:
            own = ((name, x) for name, source in self.domains.items() for x in source.pictures(findings))
            return (replace(x, label=str(ClassName(name, x.label))) for name, x in own)
        path, wanted = Path(self.path), set(map(composed, self.classes or ()))
        readers: dict[str, Callable[[], Iterator[Picture]]] = {
            "folder": lambda: folder_pictures(path, wanted or None, self.columns.group, findings),
            "npz": lambda: Arrays(path, self.columns).pictures(self.part, self.decoding, findings),
            "table": lambda: self.table(findings).pictures(Path(self.folder or path.parent)),
            "idx": lambda: idx.pictures(path),
            "digits": benchmarks.digits,
            "cifar100": lambda: benchmarks.cifar100(path, str(self.part)),
            "tinyimagenet": lambda: benchmarks.tinyimagenet(path, str(self.part)),
            "imagenet_r": lambda: benchmarks.imagenet_r(path, str(self.part)),
        }
        found = (x for x in readers[self.reader]() if self.mark in (None, x.split))
        found = (x if x.label.isascii() else replace(x, label=composed(x.label)) for x in found)
        return (x for x in found if not wanted or x.label in wanted)
