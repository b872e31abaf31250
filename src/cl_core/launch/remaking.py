"""Which finished steps could be made again, so that deleting them loses only time."""

from collections.abc import Callable, Collection, Iterable
from functools import cache

from cl_core.plan.model import Plan
from cl_core.store.steps import AnyStep, Ref, known_kinds
from cl_core.store.store import Store


def can_be_remade(store: Store, plan: Callable[[], Plan], deleted: Collection[str] = ()) -> Callable[[str], bool]:
    """Once `deleted` are gone. The plan is asked for only where data would have to be read again."""

    @cache
    def can(step: str) -> bool:
        kind = known_kinds().get(step.partition("/")[0])
        if not kind or not kind.is_stored:
            return bool(kind)
        record = store.record(step) if store.is_finished(step) else None
        if record and record.get("saved"):
            return False
        # A plug-in's code may have been edited since, so only the plan can vouch for its steps.
        if record and kind.uses_torch and not any(part.code for part in store.step(Ref[AnyStep](step)).parts):
            parents = record["parents"]
        elif step in plan().steps and step not in plan().obstacles:
            parents = plan().steps[step].roles
        else:
            return False
        return all((x not in deleted and store.is_whole(x)) or can(x) for x in parents.values())

    return can


def to_redo(
    store: Store, plan: Callable[[], Plan], chosen: Collection[str], named: Collection[str] = ()
) -> tuple[list[str], list[str]]:
    """What to delete, children first, so that an interruption leaves no step that rests on a deleted one.

    The second list has the steps that cannot be made again. Unless they are `named`, all that they rest on stays.
    """
    children: dict[str, list[str]] = {step: [] for step in store.ids()}
    for step in children:
        for parent in store.record(step)["parents"].values():
            children.get(parent, []).append(step)

    def with_descendants(steps: Iterable[str], found: dict[str, None]) -> dict[str, None]:
        for step in (step for step in steps if step not in found):
            with_descendants(children[step], found)[step] = None
        return found

    touched = with_descendants([*chosen, *named], {})
    can, blocked = can_be_remade(store, plan, touched), set[str]()
    for step in touched:
        if (step not in named and not can(step)) or blocked.intersection(children[step]):
            blocked.add(step)
    lost = [step for step in with_descendants(named or chosen, {}) if step not in named and not can(step)]
    return list(with_descendants((x for x in (*chosen, *named) if x not in blocked), {})), lost
