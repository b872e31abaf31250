"""Which finished steps could be made again, so that deleting them loses only time."""

from collections.abc import Callable, Collection, Iterable
from functools import cache

from cl_core.plan.model import Plan
from cl_core.store.steps import KINDS, AnyStep, Ref
from cl_core.store.store import Store


def can_be_remade(store: Store, plan: Callable[[], Plan], deleted: Collection[str] = ()) -> Callable[[str], bool]:
    """Once `deleted` are gone. The plan is asked for only where data would have to be read again."""

    @cache
    def can(step: str) -> bool:
        kind = KINDS.get(step.partition("/")[0])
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


def resting_on(store: Store) -> Callable[[Iterable[str]], list[str]]:
    """From steps to those and all that rests on them. Children come before their parents."""
    children: dict[str, list[str]] = {step: [] for step in store.ids()}
    for step in children:
        for parent in store.record(step)["parents"].values():
            children.get(parent, []).append(step)

    def with_descendants(steps: Iterable[str]) -> list[str]:
        found: dict[str, None] = {}

        def visit(step: str) -> None:
            if step not in found:
                for child in children[step]:
                    visit(child)
                found[step] = None

        for step in steps:
            visit(step)
        return list(found)

    return with_descendants
