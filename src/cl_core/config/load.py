"""Reads the shipped catalog, and lays the user's files over config/config.yaml."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cl_core.config.base import validate
from cl_core.config.catalog import Catalog
from cl_core.config.schema import Config
from cl_core.config.yaml_file import Document, parse_document, read_document
from cl_core.errors import ConfigError, UserError


@dataclass(frozen=True)
class Project:
    config: Config
    catalog: Catalog
    document: Document
    root: Path


def load_project(root: Path, overlays: Sequence[Path] = (), overrides: Mapping[str, Any] | None = None) -> Project:
    """`root` holds the Snakefile. `overlays` are the --configfile files, and `overrides` the --config values."""
    shipped = Document()
    for name in Catalog.model_fields:
        shipped.lay_over(read_document(root / "config" / f"{name}.yaml"))
    with located(shipped):
        catalog = validate(Catalog, shipped.values, ())

    document = Document()
    for file in (root / "config" / "config.yaml", *overlays):
        document.lay_over(read_document(file))
    if overrides:
        document.lay_over(parse_document(json.dumps(dict(overrides), ensure_ascii=False), "--config"))
    with located(document):
        return Project(validate(Config, document.values, ()), catalog, document, root)


@contextmanager
def located(document: Document) -> Iterator[None]:
    """Put the file and line in front of any ConfigError."""
    try:
        yield
    except ConfigError as error:
        place = document.place_of(error.path)
        raise UserError(f"{place}: {error}" if place else str(error)) from None
