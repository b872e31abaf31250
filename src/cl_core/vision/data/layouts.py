"""Finds the splits of a user's image set, however it is laid out."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from cl_core.config.schema import OFF, Dataset, Split
from cl_core.data.findings import Findings, own_split
from cl_core.data.hub import hub_files
from cl_core.data.own_splits import by_split, scoring_validation, shares_of, split_of
from cl_core.data.tables.records import SUFFIXES, YAML
from cl_core.errors import UserError
from cl_core.vision.data import idx
from cl_core.vision.data.columns import Columns
from cl_core.vision.data.decoding import Decoding
from cl_core.vision.data.folders import entries, metadata_file, split_folders
from cl_core.vision.data.listed import CUB_IMAGES, CUB_SPLITS
from cl_core.vision.data.packed import Arrays
from cl_core.vision.data.sources import Source

Sources = dict[Split, Source]


def user_sources(dataset: Dataset, data_folder: Path, findings: Findings) -> Sources:
    if dataset.domains:
        return _domain_sources(dataset, dataset.domains, data_folder, findings)
    paths: dict[Split, Path | None] = {"train": dataset.train, "validation": dataset.valid, "test": dataset.test}
    if dataset.path:
        found = _found_in(dataset.path, dataset, findings)
        named = scoring_validation({split: (split, source) for split, source in found.items()})
    elif dataset.hub:
        files = hub_files(dataset.hub, data_folder)
        named = {x: (split_of(file.stem) or x, _source(file, dataset, findings)) for x, file in files.items()}
    else:
        named = {split: (split, _source(path, dataset, findings)) for split, path in paths.items() if path}
    sources, given = {}, {role: source for role, (_, source) in named.items()}
    for role, (called, source) in named.items():
        for split, mark in shares_of(set(_marks(source, findings)), role, given, source.path).items():
            sources[split], findings.origins[split] = replace(source, mark=mark), own_split(mark or called)
    return sources


def _source(path: Path, dataset: Dataset, findings: Findings) -> Source:
    if not path.exists():
        raise UserError(f"{path} does not exist. Relative paths start at the working directory.")
    is_idx = path.is_file() and idx.IMAGES.fullmatch(path.name)
    if not path.is_dir() and not is_idx and path.suffix.lower() not in (".npz", *SUFFIXES, *YAML):
        raise UserError(f"{path} is not a folder, a table of images or an .npz file. Unpack or convert it.")
    source = Source(
        "folder" if path.is_dir() else "idx" if is_idx else "npz" if path.suffix.lower() == ".npz" else "table",
        str(path),
        classes=dataset.classes,
        columns=Columns(dataset.image, dataset.label, dataset.split, dataset.group),
        decoding=Decoding(dataset.pixel_range, dataset.bands),
        folder=str(dataset.folder) if dataset.folder else None,
        encoding=dataset.encoding,
        sheet=dataset.sheet,
        copies="pixels" if "near_copies" in dataset.allow else "near",
    )
    if path.is_dir() and (file := metadata_file(path)):
        table = _source(file, dataset, findings)
        # Beside class folders, such a file may hold only captions.
        if not any(x.is_dir() for x in entries(path)) or table.table(findings).says_more_than_folders():
            return table
    return source


def _found_in(path: Path, dataset: Dataset, findings: Findings) -> Sources:
    whole = _source(path, dataset, findings)
    if whole.reader == "npz":
        return {"train": whole, **{x: replace(whole, part=x) for x in Arrays(path, whole.columns).parts(findings)}}
    places = (
        (idx.image_files(path) or _lists_in(path, dataset) or split_folders(path)) if whole.reader == "folder" else {}
    )
    return {split: _source(place, dataset, findings) for split, place in places.items()} or {"train": whole}


def _lists_in(root: Path, dataset: Dataset) -> dict[Split, Path]:
    """Tables that divide the images below them, unless the folders do."""
    if dataset.split == OFF or _has_split_folders(root):
        return {}
    if (root / CUB_SPLITS).is_file() and (root / CUB_IMAGES).is_file():
        return {"train": root / CUB_SPLITS}
    for suffix in SUFFIXES:
        lists = by_split((x.stem for x in entries(root) if x.suffix == suffix and x.is_file()), root)
        if "train" in lists and len(lists) > 1:
            return {split: root / f"{name}{suffix}" for split, name in lists.items()}
    return {}


def _has_split_folders(root: Path) -> bool:
    return any(split_of(x.name) == "train" and x.is_dir() and any(x.glob("*/")) for x in entries(root))


def _marks(source: Source, findings: Findings) -> Collection[Split]:
    if source.reader == "npz":
        return Arrays(Path(source.path), source.columns).marks(source.part)
    return source.table(findings).marks() if source.reader == "table" else ()


def _domain_sources(dataset: Dataset, domains: dict[str, Path], data_folder: Path, findings: Findings) -> Sources:
    """Each class of each domain is a class of its own, named `domain/class`."""
    alone = {name: dataset.model_copy(update={"domains": None, "path": path}) for name, path in domains.items()}
    found = {name: user_sources(own, data_folder, findings) for name, own in alone.items()}
    (first, splits), *_ = found.items()
    if other := next((name for name in found if found[name].keys() != splits.keys()), None):
        raise UserError(
            f"the domain {first} has the splits {', '.join(splits)}, and {other} has {', '.join(found[other])}. "
            "Give all domains the same ones."
        )
    shown = ", ".join(map(str, domains.values()))
    return {
        split: Source(
            "domains", shown, decoding=x.decoding, copies=x.copies, domains={name: found[name][split] for name in found}
        )
        for split, x in splits.items()
    }
