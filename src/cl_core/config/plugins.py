"""Methods from users' own packages. Each package has a methods.yaml, laid out like the shipped one."""

import importlib.util
from pathlib import Path
from typing import Any

from cl_core.config.base import Model, validate
from cl_core.config.catalog import Catalog, Methods, Part, ShippedMethod
from cl_core.config.code import make_importable, package_fingerprint, source_of
from cl_core.config.parts import PartSetting
from cl_core.config.resolve import GROUPS
from cl_core.config.schema import Family
from cl_core.config.yaml_file import located, read_document
from cl_core.errors import ConfigError, KeyPath, UserError, unknown

MANIFEST = "methods.yaml"
SECTIONS: dict[str, Family] = {"text": "text", "vision": "vision", "drifts": "vision", "classifiers": "vision"}


class Manifest(Model):
    text: dict[str, ShippedMethod] = {}
    vision: dict[str, ShippedMethod] = {}
    drifts: dict[str, Part] = {}
    classifiers: dict[str, Part] = {}


def find_package(name: str, path: KeyPath) -> Path:
    """`name` is a package's folder, or an installed package. Its code is not run."""
    folder = Path(name).expanduser().absolute()
    if not (folder / MANIFEST).is_file() and name.isidentifier() and (spec := importlib.util.find_spec(name)):
        folder = Path(next(iter(spec.submodule_search_locations or [name])))
    if not (folder / MANIFEST).is_file():
        raise ConfigError(path, f"{name!r} is neither a folder nor an installed package with a {MANIFEST}. Add one.")
    if not folder.name.isidentifier():
        raise ConfigError(path, f"Python cannot import a folder named {folder.name!r}. Use letters, digits and _.")
    make_importable(str(folder.parent))
    found = importlib.util.find_spec(folder.name)
    places = [Path(place).resolve() for place in (found and found.submodule_search_locations) or []]
    if folder.resolve() not in places:
        raise ConfigError(path, f"Python already has another module named {folder.name!r}. Rename {folder}.")
    return folder


def with_plugin(catalog: Catalog, package: Path) -> Catalog:
    document = read_document(package / MANIFEST)
    merged = {}
    with located(document):
        manifest: Manifest = validate(Manifest, document.values, ())
        for section, family in SECTIONS.items():
            entries = merged[section] = dict(getattr(catalog.methods, section))
            for name, entry in getattr(manifest, section).items():
                path = (section, name)
                if name in entries and not entries[name].gives_way:
                    raise ConfigError(path, "this name is taken. Choose another.")
                for dependent in [x for x, own in entries.items() if getattr(own, "base", None) == name]:
                    del entries[dependent]
                if isinstance(entry, Part):
                    entries[name] = _registered(entry, family, package, path)
                    continue
                _check_method(entry, entries, catalog, path)
                part = entry.part and _registered(entry.part, family, package, (*path, "part"))
                part = part and part.model_copy(update={"recordable": part.recordable or entry.recordable})
                entries[name] = entry.model_copy(update={"part": part})
    return catalog.model_copy(update={"methods": Methods(**merged)})


def _check_method(entry: ShippedMethod, earlier: dict[str, ShippedMethod], catalog: Catalog, path: KeyPath) -> None:
    if not entry.part and not entry.base:
        raise ConfigError(path, "it has neither `part` nor `base`. Add one.")
    if entry.base and entry.base not in earlier:
        raise ConfigError((*path, "base"), unknown("method", entry.base, earlier))
    with_parts = [name for name, other in earlier.items() if other.part]
    if entry.part and entry.part.first_task and entry.part.first_task not in with_parts:
        raise ConfigError((*path, "part", "first_task"), unknown("method", entry.part.first_task, with_parts))
    for recipe in (recipe for recipe in entry.recipes if recipe not in catalog.recipes):
        raise ConfigError((*path, "recipes", recipe), unknown("shipped recipe", recipe, catalog.recipes))


def _registered(part: Part, family: Family, package: Path, path: KeyPath) -> Part:
    always, optional = GROUPS[family]
    groups = [settings.group for settings in (*always, *optional)]
    for index, group in enumerate(part.uses):
        if group not in groups:
            raise ConfigError((*path, "uses", index), unknown("group of settings", group, groups))
    for key in part.declares:
        if any(key in x.model_fields and not x.is_added_later(key) for x in (*always, *optional)):
            raise ConfigError((*path, "declares", key), "a shared setting has this name. Choose another.")
    validate(part.options, {}, (*path, "declares"))
    for key, item in part.declares.items():
        if item.old_behaviour is not None:
            validate(item.annotation(), item.old_behaviour, (*path, "declares", key, "old_behaviour"))
    module, _, name = part.class_path.rpartition(".")
    try:
        source = source_of(module) if module else None
        if source is None or name.encode() not in source.read_bytes():
            raise ConfigError((*path, "class"), f"found no {part.class_path}. Write it as {package.name}.module.Class.")
        return part.model_copy(update={"code": package_fingerprint(module)})
    except SyntaxError as error:
        raise UserError(f"{error.filename}:{error.lineno}: {error.msg}. Correct it.") from None


def typed_options(part: PartSetting) -> dict[str, Any]:
    """A setting without a `type` is a float in the keys. If its default is whole, a whole value is passed as an int."""
    spec = importlib.util.find_spec(part.class_path.partition(".")[0]) if part.code else None
    files = (Path(folder, MANIFEST) for folder in (spec and spec.submodule_search_locations) or ())
    if not (file := next(filter(Path.is_file, files), None)):
        return part.options
    manifest: Manifest = validate(Manifest, read_document(file).values, ())
    entries = [x.part for x in (*manifest.text.values(), *manifest.vision.values()) if x.part]
    whole = {
        name
        for entry in (*entries, *manifest.drifts.values(), *manifest.classifiers.values())
        for name, item in entry.declares.items()
        if entry.class_path == part.class_path and "type" not in item.model_fields_set and item.default.isdecimal()
    }
    return {name: int(x) if name in whole and x == int(x) else x for name, x in part.options.items()}
