"""Plans the steps that prepare an image set."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache

from cl_core.config.catalog import ShippedDataset
from cl_core.config.schema import Dataset, Split
from cl_core.data.findings import Findings, drawn_split, own_split
from cl_core.data.splits import missing_splits
from cl_core.errors import ConfigError, KeyPath, UserError, unknown
from cl_core.files import digest
from cl_core.metrics.labels import composed
from cl_core.plan.grid import blamed_on_key
from cl_core.plan.model import SCANS, SCRATCH_FOLDER, Plan
from cl_core.store.steps import Ref
from cl_core.vision.data.class_names import ClassName, stored_name
from cl_core.vision.data.folders import HOLD_OUT
from cl_core.vision.data.inspection import inspect
from cl_core.vision.data.layouts import user_sources
from cl_core.vision.data.overlap import Overlap
from cl_core.vision.data.prepare import Choice, select, selection_digest
from cl_core.vision.data.scanning import Scan, scan
from cl_core.vision.data.sources import Source
from cl_core.vision.kinds import ImageContext, ImageOrigin, ImageParents, PrepareImages
from cl_core.vision.planning.class_orders import as_spelt_in, sorted_classes


@dataclass
class _Origin:
    """User's images are scanned now and keyed by content. Upstream's are keyed by their checksum."""

    sources: dict[Split, Source]
    classes: list[str]
    holdout: float = 0.2
    scans: dict[Split, Scan] | None = None
    downloads: dict[Split, list[str]] = field(default_factory=dict)
    """The file of images, and any of labels."""
    obstacle: str | None = None
    train_per_class: int = 0


class ImageSet:
    def __init__(self, plan: Plan, name: str, path: KeyPath, learned: frozenset[str] = frozenset()) -> None:
        """The classes that were `learned` before a saved state need no images."""
        self.plan, self.name, self.learned = plan, name, frozenset(map(composed, learned))
        self.overlap: Overlap | None = None
        """Of a user's images, once they are inspected."""
        self._digests: dict[str, dict[str, str]] = {}
        """For each step of a user's images, the digest of each class."""
        self.chosen: dict[str, Scan] = {}
        """For each such step, its images."""
        self.domains: dict[str, list[str]] = {}
        """The classes of each."""
        self.scan_folder = (SCRATCH_FOLDER / SCANS).absolute()
        self.step = cache(self._step)
        """Choosing the images takes long, and every run asks for them."""
        user, shipped = plan.config.datasets, plan.catalog.datasets
        if name not in user and name not in shipped:
            raise ConfigError(path, unknown("data set", name, {*user, *shipped}))
        self.path = ("datasets", name) if name in user else path
        self.dataset = user.get(name)
        self.findings = Findings(name, self.dataset.allow if self.dataset else None)
        with blamed_on_key(self.path):
            self.origin = self._user(user[name]) if name in user else self._shipped(shipped[name])
        self.classes = [name for name in self.origin.classes if name not in self.learned]
        if name not in user:
            self.origin.train_per_class = shipped[name].train_per_class
        for split in missing_splits(self.origin.sources, "validation"):
            self.findings.origins[split] = drawn_split(self.origin.holdout)

    def inspect(self) -> None:
        if self.dataset and not self.overlap:
            self.overlap = inspect(self.dataset, self.origin.scans or {}, self.findings)

    def fit(self, publishers: str | None) -> str | None:
        """How its images become square, unless by cutting out the centre."""
        fit = (self.dataset and self.dataset.fit) or publishers
        return None if fit == "crop" else fit

    def _step(
        self,
        split: Split,
        scored: Split,
        size: int,
        limit: int | None,
        fit: str | None,
        grey: bool,
        whole: bool = False,
    ) -> Ref[PrepareImages]:
        origin = self.origin
        own = split != "train" and split in origin.sources
        source: Split = split if own else "train"
        held_out = [] if own else missing_splits(origin.sources, scored)
        choice = Choice(split=split, held_out=held_out, share=origin.holdout, limit=limit)
        count, content = len(self.classes) * (limit or origin.train_per_class // (1 if split == "train" else 5)), None
        found = origin.scans[source] if origin.scans else []
        if origin.scans:
            with blamed_on_key(self.path):
                chosen = select(found, choice, origin.sources[source].copies)
            count, content = sum(map(len, chosen.values())), selection_digest(found, chosen)
        files = origin.downloads.get(source, [])
        downloads = {str(self.plan.config.data_folder / x): self.plan.catalog.downloads[x] for x in files}
        where = ImageOrigin(
            source=origin.sources[source], choice=choice, scans=str(self.scan_folder), images=count, downloads=downloads
        )
        step = PrepareImages(
            label=f"{split}-{size}px",
            parents=ImageParents(**dict(zip(("file", "labels"), map(self.plan.download, files), strict=False))),
            context=ImageContext(origin=where),
            size=size,
            content=content,
            reader=None if content else origin.sources[source].reader,
            selection=None if content else choice,
            whole=whole or None,
            grey=grey or None,
            fit=fit if fit and any(x.traits.aspect != 1 for x in found) else None,
        )
        if origin.scans:
            self._digests[step.id] = {name: selection_digest(found, {name: rows}) for name, rows in chosen.items()}
            self.chosen[step.id] = [found[at] for rows in chosen.values() for at in rows]
        if origin.scans and split != "train":
            here = f"{self.plan.config.output.absolute().parent}/"
            self.plan.image_names[step.id] = {
                name: [found[at].name.removeprefix(here) for at in rows] for name, rows in chosen.items()
            }
        if origin.obstacle:
            self.plan.obstacles[step.id] = origin.obstacle
        return self.plan.add(step)

    def images_per_class(self, step: Ref[PrepareImages]) -> float:
        return self.plan[step].origin.images / max(1, len(self.classes))

    def has(self, step: Ref[PrepareImages], name: str) -> bool:
        stored = self._digests.get(step) or self.origin.classes
        return stored_name(name, stored) in stored

    def can_teach(self, name: str) -> bool:
        scans = self.origin.scans
        return any(x.label == name for x in scans["train"]) if scans else name in self.origin.classes

    def content(self, step: Ref[PrepareImages], classes: Iterable[str]) -> str | None:
        """Of some classes of a user's images. A shipped set never changes, and needs none."""
        digests = self._digests.get(step)
        if not digests:
            return None
        own, prepared = {name: digests[stored_name(name, digests)] for name in classes}, self.plan[step]
        return digest([prepared.size, own, *filter(None, [prepared.fit, prepared.grey])])

    def _user(self, dataset: Dataset) -> _Origin:
        sources = user_sources(dataset, self.plan.config.data_folder, self.findings)
        origin = self._scanned(sources, None if dataset.domains else dataset.classes, dataset.holdout)
        for domain in dataset.domains or ():
            self.domains[domain] = [name for name in origin.classes if name.startswith(f"{domain}/")]
        present = {ClassName.read(name, True).plain for own in self.domains.values() for name in own}
        if self.domains and (missing := set(as_spelt_in(present, dataset.classes or [])) - present):
            raise UserError(f"`classes`: {unknown('class', min(missing), present)}")
        return origin

    def _shipped(self, entry: ShippedDataset) -> _Origin:
        classes = sorted_classes(set(entry.classes))
        if entry.file is None:
            return _Origin({"train": Source(entry.reader)}, classes)
        path = self.plan.config.data_folder / entry.file
        self.findings.origins["test"] = own_split("test" if entry.reader in ("cifar100", "idx") else "validation")
        words: dict[Split, str] = {"train": "train", "test": "t10k"}
        if entry.reader == "idx":
            parts = ("images-idx3", "labels-idx1")
            files = {x: [f"{entry.file}/{word}-{part}-ubyte.gz" for part in parts] for x, word in words.items()}
            return _Origin({x: Source("idx", str(path.parent / files[x][0])) for x in words}, classes, downloads=files)
        if entry.reader != "imagenet":
            files = {x: [entry.file] for x in words}
            if entry.reader == "imagenet_r":
                self.findings.origins["test"] = "the test split of CODA-Prompt's authors"
                files = {x: [entry.file, f"imagenet-r/{x}.yaml"] for x in words}
            return _Origin({x: Source(entry.reader, str(path), x) for x in words}, classes, downloads=files)
        sources: dict[Split, Source] = {
            "train": Source("folder", str(path / "train"), classes=classes),
            "test": Source("folder", str(path / "val"), classes=classes),
        }
        if (path / "train").is_dir() and (path / "val").is_dir():
            return self._scanned(sources, classes, _Origin.holdout)
        obstacle = (
            f"{self.name} needs a login at https://image-net.org, so it cannot be downloaded. Put or link it at {path} "
            "as train/<wnid>/* and val/<wnid>/*, or take its studies out of `run`."
        )
        return _Origin(sources, classes, obstacle=obstacle)

    def _scanned(self, sources: dict[Split, Source], wanted: list[str] | None, holdout: float) -> _Origin:
        scans = {split: scan(source, self.scan_folder, self.findings) for split, source in sources.items()}
        present = {split: {x.label for x in found} for split, found in scans.items()}
        classes = set().union(*present.values())
        classes.update(as_spelt_in(classes, wanted or []))
        for split, labels in present.items():
            if len(labels) == 1 and labels.isdisjoint(present["train"] | self.learned):
                raise UserError(
                    f"all {split} images of {sources[split].path} have the label {min(labels)!r}, which no training "
                    f"image has, so their labels seem hidden. {HOLD_OUT}"
                )
        if self.dataset and self.dataset.domains:
            classes &= present["train"] | self.learned
        for split, labels in present.items():
            if missing := sorted(classes - labels - self.learned):
                self._check_gap(split, missing, len(classes), sources[split].path)
        if len(classes | self.learned) < 2:
            raise UserError(
                f"{sources['train'].path} has {len(classes)} class(es). It needs two or more, a folder each, "
                "directly below that folder."
            )
        return _Origin(sources, sorted_classes(classes), holdout, scans)

    def _check_gap(self, split: Split, missing: list[str], classes: int, place: str) -> None:
        names, cure = ", ".join(map(repr, missing[:10])), "Add some, or list the classes to use under `classes`."
        if split == "train" or not self.dataset:
            raise UserError(f"{place} has no {split} images of the class {names}. {cure}")
        finding = f"there are no {split} images of the class {names}, which is learned and not scored"
        if self.dataset.domains or len(missing) <= classes / 10:
            self.findings.caution(finding)
        else:
            self.findings.doubt("untested_classes", finding, cure)
