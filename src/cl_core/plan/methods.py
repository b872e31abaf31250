"""A study's methods, each at every point of the sweep that makes a difference to it."""

from dataclasses import replace

from cl_core.config.code import code_words
from cl_core.config.resolve import Layer, Method, Recipe
from cl_core.config.schema import Study
from cl_core.errors import ConfigError, KeyPath
from cl_core.plan.continuing import with_saved_offers
from cl_core.plan.family import Planner
from cl_core.plan.grid import blamed_on
from cl_core.store.saved import SavedState


def methods_of(study: Study, recipe: Recipe, saved: SavedState | None, planner: Planner, path: KeyPath) -> list[Method]:
    resolver, methods = planner.resolver, list[Method]()
    resolver.check_layer(recipe.family, Layer(study.settings, (*path, "settings")))
    settings = Layer(planner.implied_settings(study) | study.settings, (*path, "settings"))
    for index, name in enumerate(study.methods):
        layers, base = resolver.variant(recipe.family, name, (*path, "methods", index))
        method, points = resolver.build(recipe, name, base, [settings, *layers]), dict[str, Method]()
        for point in resolver.points(recipe, method, study.sweep, (*path, "sweep")):
            with blamed_on(point, study, path):
                point = _named(with_saved_offers(planner.adjusted(point, saved), saved), planner)
            points.setdefault(point.name, point)
        read = {key for point in points.values() for key in point.read}
        if key := next((key for layer in layers[-1:] for key in layer.values if key not in read), None):
            raise ConfigError((*layers[-1].path, key), f"{base} does not read this setting. Remove it.")
        methods += points.values()
    return methods


def _named(point: Method, planner: Planner) -> Method:
    """After the swept settings that it reads. A plug-in may read any setting that its code names."""
    plugins = [chosen.part.class_path for chosen in point.parts.values() if chosen.part.code]
    unread = planner.without_effect(point).union(*(group.without_effect() for group in point.groups.values()))
    unread -= code_words(path.partition(".")[0] for path in plugins)
    read = point.flat().keys() - unread
    swept = {key: value for key, value in point.swept.items() if key in read}
    name = f"{point.base} ({', '.join(map('='.join, swept.items()))})" if swept else point.base
    return replace(point, name=name, swept=swept, without_effect=frozenset(unread))


def unread_settings(study: Study, methods: list[Method], path: KeyPath) -> list[str]:
    """The warnings. A sweep of one would train equal runs, so it stops."""
    read = {key for method in methods for key in method.read}
    if swept := study.sweep.keys() - read:
        raise ConfigError((*path, "sweep", min(swept)), "no method of this study reads this setting. Remove it.")
    return [f"No method of this study reads the setting {key}." for key in study.settings if key not in read]
