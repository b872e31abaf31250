"""Lays settings over each other: the recipe, the shipped method, the study, the user's variant, a sweep."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import product
from typing import Any, Literal, TypeVar

from cl_core.config.base import Distinct, Settings, validate
from cl_core.config.catalog import Catalog, Part
from cl_core.config.families import Family, families
from cl_core.config.parts import PartSetting, id_of
from cl_core.config.schema import Config
from cl_core.errors import ConfigError, KeyPath, unknown

S = TypeVar("S", bound=Settings)


@dataclass(frozen=True)
class Layer:
    values: Mapping[str, Any]
    path: KeyPath
    shipped: bool = False


@dataclass(frozen=True)
class Recipe:
    name: str
    family: Family
    layers: list[Layer]
    lineage: list[str]
    """The shipped recipes that it rests on, the most basic first."""


@dataclass(frozen=True)
class ChosenPart:
    name: str
    part: Part
    options: Settings

    def as_setting(self, first_task: bool = False) -> PartSetting:
        """How the part enters a step, which builds it."""
        return self._in_first_task if first_task else self._in_later_tasks

    _in_first_task = cached_property(lambda self: self._setting(first_task=True))
    _in_later_tasks = cached_property(lambda self: self._setting(first_task=False))

    def _setting(self, first_task: bool) -> PartSetting:
        options = self.read_from("first_task") | ({} if first_task else self.read_from("second_task"))
        part, usual = self.part, dict(self.part.options())
        # A plug-in's author may change a default.
        defaults = [] if part.code else [name for name, value in options.items() if value == usual[name]]
        values = {"id": part.id or id_of(part.class_path), "class": part.class_path, "version": part.version}
        values["unread"] = {name: x for name, x in usual.items() if name not in options and part.code}
        return PartSetting.model_validate(
            values | {"options": options, "defaults": defaults, "code": part.code or None}
        )

    @property
    def fitted_numbers(self) -> float:
        return sum(x**2 for name, x in self.options if self.part.declares[name].is_squared)

    def read_from(self, stage: str) -> dict[str, Any]:
        return {name: getattr(self.options, name) for name, x in self.part.declares.items() if x.read_from == stage}


@dataclass(frozen=True)
class Method:
    """A method with every setting decided."""

    name: str
    parts: dict[str, ChosenPart]
    groups: dict[str, Settings]
    layers: list[Layer]
    base: str
    """Its name without the point of the sweep."""
    swept: dict[str, str] = field(default_factory=dict)
    without_effect: frozenset[str] = frozenset()
    """The settings of its groups that its model or its optimiser does not read. They stay in keys."""

    def __getitem__(self, group: type[S]) -> S:
        settings = self.groups[group.group]
        assert isinstance(settings, group)
        return settings

    def get(self, group: type[S]) -> S | None:
        return self[group] if group.group in self.groups else None

    def __contains__(self, group: type[Settings]) -> bool:
        return group.group in self.groups

    @property
    def given(self) -> set[str]:
        """The settings that the user wrote."""
        return {key for layer in self.layers if not layer.shipped for key in layer.values}

    @property
    def read(self) -> set[str]:
        """The settings that can change it."""
        return self.flat().keys() - self.without_effect

    def having(self, settings: Settings) -> "Method":
        return replace(self, groups=self.groups | {settings.group: settings})

    def flat(self) -> dict[str, Any]:
        values: dict[str, Any] = {role: chosen.name for role, chosen in self.parts.items()}
        for settings in (*self.groups.values(), *(chosen.options for chosen in self.parts.values())):
            values |= settings.model_dump(mode="json", include=set(settings.settable()))
        return values


class Resolver:
    def __init__(self, config: Config, catalog: Catalog) -> None:
        self.config = config
        self.catalog = catalog
        self._kinds = cache(self._kinds_of_settings)

    def recipe(self, name: str, path: KeyPath) -> Recipe:
        user_layers, base = self._user_chain("recipes", name, self.catalog.recipes, path)
        lineage: list[str] = []
        current: str | None = base
        while current:
            lineage.insert(0, current)
            current = self.catalog.recipes[current].base
        layers = [Layer(self.catalog.recipes[item].settings, ("shipped recipes", item), True) for item in lineage]
        family = families()[self.catalog.recipes[base].family]
        for layer in user_layers:
            self.check_layer(family, layer)
        return Recipe(name, family, layers + user_layers, lineage)

    def shipped_recipe(self, recipe: Recipe) -> Recipe:
        """`recipe` without anything that the user laid over it."""
        return Recipe(recipe.lineage[-1], recipe.family, [x for x in recipe.layers if x.shipped], recipe.lineage)

    def variant(self, family: Family, name: str, path: KeyPath) -> tuple[list[Layer], str]:
        """The user's layers of a method, and the shipped method below them."""
        layers, base = self._user_chain("methods", name, self.catalog.methods_of(family.name), path)
        for layer in layers:
            self.check_layer(family, layer)
        return layers, base

    def points(self, recipe: Recipe, method: Method, sweep: Mapping[str, list[Any]], path: KeyPath) -> list[Method]:
        """The method at each combination of the swept settings that it has at any of them."""
        for key, values in sweep.items():
            validate(Distinct[str], list(map(_shown, values)), (*path, key))
            for value in values:
                self.check_layer(recipe.family, Layer({key: value}, path))
        # Another part may bring further settings.
        parts = [Layer({role: name}, path) for role in method.parts for name in sweep.get(role, ())]
        known = set(method.flat()).union(*(self._from_layers(recipe, "", [*method.layers, x]).flat() for x in parts))
        keys = [key for key in sweep if key in known]
        return [
            replace(
                self._from_layers(recipe, method.name, [*method.layers, Layer(point, path)]),
                swept={key: _shown(value) for key, value in point.items()},
            )
            for point in (dict(zip(keys, x, strict=True)) for x in product(*(sweep[key] for key in keys)))
        ]

    def build(self, recipe: Recipe, name: str, base: str, user_layers: list[Layer]) -> Method:
        return self._from_layers(recipe, name, [*recipe.layers, *self._shipped_layers(recipe, base), *user_layers])

    def _from_layers(self, recipe: Recipe, name: str, layers: list[Layer]) -> Method:
        values = dict(recipe.family.other_roles) | {
            key: value for layer in layers for key, value in layer.values.items()
        }

        chosen = {role: choices[values[role]] for role, choices in self.catalog.parts_of(recipe.family.name).items()}
        used = {group for part in chosen.values() for group in part.uses}
        # Within a plug-in's method, a name that it declares is its own, except in a group that it asks for.
        own_names = {name for part in chosen.values() if part.code for name in part.declares}
        shared = {key: value for x in layers for key, value in x.values.items() if x.shipped or key not in own_names}

        def settings_of(group: type[Settings]) -> Settings:
            own = values if group.group in ("options", *used) else shared
            given = {key: own[key] for key in group.model_fields if key in own}
            source = next((x.path for x in reversed(layers) if given.keys() & x.values.keys()), ())
            return validate(group, given, source)

        parts = {role: ChosenPart(values[role], part, settings_of(part.options)) for role, part in chosen.items()}
        groups = (x for x in recipe.family.groups if x in recipe.family.always_read or x.group in used)
        return Method(name, parts, {x.group: settings_of(x) for x in groups}, layers, name)

    def check_layer(self, family: Family, layer: Layer) -> None:
        """Check each key and value where the user wrote it, even if a later layer hides it."""
        kinds = self._kinds(family.name)
        for key, value in layer.values.items():
            if key not in kinds:
                raise ConfigError((*layer.path, key), unknown(f"{family.name} setting", key, kinds))
            validate(kinds[key], value, (*layer.path, key))

    def _kinds_of_settings(self, name: str) -> dict[str, Any]:
        family, roles = families()[name], self.catalog.parts_of(name)
        declared = [part.options for choices in roles.values() for part in choices.values()]
        kinds: dict[str, Any] = {
            key: info.rebuild_annotation()
            for group in (*family.groups, *declared)
            for key, info in group.settable().items()
        }
        # Parts can be recombined only where a method has several.
        return kinds | {role: Literal[tuple(choices)] for role, choices in roles.items() if family.other_roles}

    def _shipped_layers(self, recipe: Recipe, name: str) -> list[Layer]:
        entry, role = self.catalog.methods_of(recipe.family.name)[name], recipe.family.role
        values = ({role: name} if entry.part else {}) | entry.settings
        for ancestor in recipe.lineage:
            values |= entry.recipes.get(ancestor, {})
        below = self._shipped_layers(recipe, entry.base) if entry.base else []
        layer = Layer(values, ("shipped methods", name), True)
        # A plug-in's entry may hold a typo.
        self.check_layer(recipe.family, Layer({key: value for key, value in values.items() if key != role}, layer.path))
        return [*below, layer]

    def _user_chain(self, section: str, name: str, shipped: Iterable[str], path: KeyPath) -> tuple[list[Layer], str]:
        """Follow `base` from `name` down to a shipped entry. An entry with a shipped name is laid over that one."""
        defined: dict[str, dict[str, Any]] = getattr(self.config, section)
        layers: list[Layer] = []
        visited: list[str] = []
        while name in defined and name not in visited:
            visited.append(name)
            values = dict(defined[name])
            if "base" not in values and name not in shipped:
                raise ConfigError((section, name), f"the key 'base' is missing. Add one of: {', '.join(shipped)}.")
            path = (section, name, "base")
            layers.insert(0, Layer(values, (section, name)))
            name = validate(str, values.pop("base", name), path)
        if name in visited and name not in shipped:
            raise ConfigError(
                path, f"the bases form a circle: {' -> '.join([*visited, name])}. The last must be a shipped one."
            )
        if name not in shipped:
            raise ConfigError(path, unknown(section.removesuffix("s"), name, {*shipped, *defined} - set(visited)))
        return layers, name


def _shown(value: Any) -> str:
    return " ".join(map(_shown, value)) if isinstance(value, list) else "null" if value is None else str(value)
