"""Methods from users' own packages. Each package has a methods.yaml, laid out like the shipped one."""

import importlib.util
from collections.abc import Collection
from pathlib import Path
from typing import Any

from cl_core.config.base import validate
from cl_core.config.catalog import Catalog, Part, ShippedMethod
from cl_core.config.code import make_importable, package_fingerprint, source_of
from cl_core.config.families import Family, families
from cl_core.config.parts import MANIFEST
from cl_core.config.yaml_file import located, read_document
from cl_core.errors import ConfigError, KeyPath, unknown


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


def with_plugin(catalog: Catalog, package: Path, taken: set[KeyPath]) -> Catalog:
    """`taken` has the names of earlier plug-ins, and gains this one's."""
    document = read_document(package / MANIFEST)
    owners = {section: family for family in families().values() for section in family.sections}
    sections: dict[str, dict[str, Any]] = {section: dict(catalog.methods.get(section, {})) for section in owners}
    with located(document):
        if section := next((name for name in document.values if name not in owners), None):
            raise ConfigError((section,), unknown("key", section, owners))
        for section, family in owners.items():
            kind = dict[str, ShippedMethod] if section == family.name else dict[str, Part]
            for name, entry in validate(kind, document.values.get(section, {}), (section,)).items():
                path = (section, name)
                if name in sections[section]:
                    _step_aside(sections, family, section, name, taken)
                taken.add(path)
                if isinstance(entry, Part):
                    sections[section][name] = _registered(entry, family, package, path)
                    continue
                _check_method(entry, sections[section], catalog, path)
                part = entry.part and _registered(entry.part, family, package, (*path, "part"))
                sections[section][name] = entry.model_copy(update={"part": part})
    return catalog.model_copy(update={"methods": sections})


def _step_aside(
    sections: dict[str, dict[str, Any]], family: Family, section: str, name: str, taken: Collection[KeyPath]
) -> None:
    """A plug-in takes a shipped name. The shipped methods that rest on that entry keep it, under another."""
    if name in ("finetune", *family.other_roles.values()) or (section, name) in taken:
        raise ConfigError((section, name), "this name is taken by cl-core or by another plug-in. Choose another.")
    other, role = f"{name} (shipped)", section.removesuffix("s")
    sections[section][other] = sections[section].pop(name)
    for user, entry in sections[family.name].items():
        changes = {"base": other} if entry.base == name and section == family.name else {}
        if entry.settings.get(role) == name:
            changes["settings"] = entry.settings | {role: other}
        sections[family.name][user] = entry.model_copy(update=changes)


def _check_method(entry: ShippedMethod, earlier: dict[str, ShippedMethod], catalog: Catalog, path: KeyPath) -> None:
    if not entry.part and not entry.base:
        raise ConfigError(path, "this method has neither `part` nor `base`. Add one.")
    if entry.base and entry.base not in earlier:
        raise ConfigError((*path, "base"), unknown("method", entry.base, earlier))
    with_parts = [name for name, other in earlier.items() if other.part]
    if entry.part and entry.part.first_task and entry.part.first_task not in with_parts:
        raise ConfigError((*path, "part", "first_task"), unknown("method", entry.part.first_task, with_parts))
    if recipe := min(entry.recipes.keys() - catalog.recipes.keys(), default=None):
        raise ConfigError((*path, "recipes", recipe), unknown("shipped recipe", recipe, catalog.recipes))


def _registered(part: Part, family: Family, package: Path, path: KeyPath) -> Part:
    groups = [settings.group for settings in family.groups]
    for index, group in enumerate(part.uses):
        if group not in groups:
            raise ConfigError((*path, "uses", index), unknown("group of settings", group, groups))
    validate(part.options, {}, (*path, "declares"))
    untyped = (name for name, x in part.declares.items() if "type" not in x.model_fields_set and x.default.isdecimal())
    declares = part.declares | {name: part.declares[name].model_copy(update={"type": "number"}) for name in untyped}
    module, _, name = part.class_path.rpartition(".")
    source = source_of(module) if module else None
    if source is None or name.encode() not in source.read_bytes():
        raise ConfigError((*path, "class"), f"found no {part.class_path}. Write it as {package.name}.module.Class.")
    given = {info.alias or key: getattr(part, key) for key, info in Part.model_fields.items()}
    return Part.model_validate(given | {"declares": declares, "code": package_fingerprint(module)})
