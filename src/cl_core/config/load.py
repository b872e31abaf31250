"""Reads the shipped catalog, and lays the user's files over config/config.yaml."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial, reduce
from pathlib import Path
from typing import Any

from cl_core.bundle import COMMAND, shipped_config
from cl_core.config.base import validate
from cl_core.config.catalog import Catalog
from cl_core.config.families import families
from cl_core.config.plugins import find_package, with_plugin
from cl_core.config.schema import Config
from cl_core.config.yaml_file import Document, located, parse_document, read_document
from cl_core.errors import ConfigError, UserError, unknown


@dataclass(frozen=True)
class Project:
    config: Config
    catalog: Catalog
    document: Document
    root: Path
    plugins: list[Path]


def load_project(root: Path, overlays: Sequence[Path] = (), overrides: Mapping[str, Any] | None = None) -> Project:
    """`root` holds the Snakefile. `overlays` are the --configfile files, and `overrides` the --config values."""
    if not (root / "config" / "config.yaml").is_file():
        raise UserError(
            f"{root.absolute()} has no config/config.yaml. Go to a study folder, or make one with `{COMMAND} init`."
        )
    files = [shipped_config(root) / f"{name}.yaml" for name in Catalog.model_fields]
    catalog = _catalog(*((file, file.exists() and file.read_bytes()) for file in files))

    document = Document()
    for file in (root / "config" / "config.yaml", *overlays):
        document.lay_over(read_document(file))
    if overrides:
        document.lay_over(parse_document(json.dumps(dict(overrides), ensure_ascii=False), "--config"))
    with located(document):
        config: Config = validate(Config, document.values, ())
        plugins = [find_package(name, ("plugins", index)) for index, name in enumerate(config.plugins)]
        catalog = _with_mirrors(catalog, config)
    return Project(config, reduce(partial(with_plugin, taken=set()), plugins, catalog), document, root, plugins)


def _with_mirrors(catalog: Catalog, config: Config) -> Catalog:
    downloads = dict(catalog.downloads)
    for path, mirror in config.downloads.items():
        if path not in downloads:
            raise ConfigError(("downloads", path), unknown("download", path, downloads))
        downloads[path] = downloads[path].model_copy(update={"mirror": mirror.url})
    return catalog.model_copy(update={"downloads": downloads})


@cache
def _catalog(*files: tuple[Path, object]) -> Catalog:
    """Each file comes with its content, so that an edit is read anew."""
    shipped = Document()
    for file, _ in files:
        shipped.lay_over(read_document(file, is_shipped=True))
    shipped.values["recipes"] |= {name: x for family in families().values() for name, x in family.recipes.items()}
    with located(shipped):
        return validate(Catalog, shipped.values, ())
