"""What tables say of a method: its settings, its departures from what ships, and its needs."""

from typing import Any

from cl_core.config.base import Resources
from cl_core.config.buffer import BufferSettings
from cl_core.config.resolve import Method, Recipe, Resolver
from cl_core.plan.model import MethodSummary


def summary_of(resolver: Resolver, recipe: Recipe, method: Method, methods: list[Method]) -> MethodSummary:
    _, base = resolver.variant(recipe.family, method.base, ())
    shipped: dict[str, Any] = resolver.build(resolver.shipped_recipe(recipe), base, base, []).flat()
    settings = {key: value for key, value in method.flat().items() if key not in Resources.model_fields}
    parts = [chosen.part for chosen in method.parts.values()]
    given = method.given & method.read
    changed = {key: value for key, value in settings.items() if key in given and shipped.get(key, value) != value}
    buffer = method.get(BufferSettings)
    return MethodSummary(
        base=method.base,
        point=[x.name for x in methods if x.base == method.base].index(method.name),
        shipped=base,
        swept=method.swept,
        settings=settings,
        departures={key: value for key, value in changed.items() if key not in method.swept},
        swept_departures={key: value for key, value in changed.items() if key in method.swept},
        reads_old_data=bool(buffer) or any(part.old_data != "none" for part in parts),
        buffer=buffer.shown if buffer else None,
        carries_all_it_reads=all(part.old_data == "none" for part in parts),
        learns=not any("untrained" in part.traits for part in parts),
        needs_task_id=needs_task_id(method),
        grows=any(part.grows for part in parts),
    )


def needs_task_id(method: Method) -> bool:
    needs, settings = (x.part.needs_task_id for x in method.parts.values()), method.flat()
    return any(x is True or (x and x.items() <= settings.items()) for x in needs)
