"""The commands that look after a store."""

import argparse
from functools import cache

from cl_core.cli.arguments import project_of
from cl_core.errors import UserError
from cl_core.launch.planned import PlannedAgenda
from cl_core.launch.remaking import can_be_remade, to_redo
from cl_core.migrate.stores import convert_all, open_store
from cl_core.plan.planner import make_plan
from cl_core.store import retention
from cl_core.store.records import FORMAT
from cl_core.store.steps import known_kinds
from cl_core.store.store import Store
from cl_core.store.verify import faults
from cl_core.use.forgetting import Forgetting


def _store(arguments: argparse.Namespace, writes: bool) -> Store:
    store = open_store(project_of(arguments).config.store_folder)
    if writes and store.root.is_dir():
        store.upgrade()
    return store


def _existing(store: Store) -> Store:
    if not store.root.is_dir():
        raise UserError(f"there is no store at {store.root}. Give the study's --configfile.")
    return store


def migrate(arguments: argparse.Namespace) -> None:
    """Convert a store that an earlier release of cl-core wrote.

    You need this only to convert it ahead of time, because Snakemake converts an old store when it first uses it.
    """
    store = _existing(make_plan(project_of(arguments)).store)
    print(f"Converted {convert_all(store):,} steps. {store.root} has format {FORMAT}.")


def prune(arguments: argparse.Namespace) -> None:
    """Free disk space by deleting the language-model checkpoints that are not the last of a run.

    A checkpoint is kept if this config could not compute it again.
    """
    store, patient = _store(arguments, not arguments.dry_run), not arguments.abandon
    unclaimed = dict(retention.prunable(store, patient))
    can = can_be_remade(store, cache(lambda: make_plan(project_of(arguments))), unclaimed)
    found = {step: size for step, size in unclaimed.items() if can(step)}
    for step in found:
        print(step)
        if not arguments.dry_run:
            retention.prune(store, step, patient)
    verb = "Would free" if arguments.dry_run else "Freed"
    print(f"{verb} {sum(found.values()) / 1e6:,.1f} MB in {len(found)} checkpoints.")
    _mention_kept(len(unclaimed) - len(found))


def _mention_kept(count: int) -> None:
    if count:
        print(f"{count} are kept, because they or steps that depend on them cannot be made again under this config.")


def redo(arguments: argparse.Namespace) -> None:
    """Delete finished steps, so that Snakemake computes them again.

    Every step that depends on a deleted step is deleted too.
    """
    if not arguments.steps and not arguments.outdated:
        raise UserError("name the steps to redo, or pass --outdated.")
    store, agenda = (
        _store(arguments, not arguments.dry_run),
        cache(lambda: PlannedAgenda(make_plan(project_of(arguments)))),
    )
    finished = store.ids()
    chosen: list[str] = [step.id for step in agenda().outdated()] if arguments.outdated else []
    named: list[str] = []
    for name in arguments.steps:
        matches = [step for step in finished if name in (step, step.partition("/")[2])]
        if name in known_kinds():
            chosen += [step for step in finished if step.startswith(f"{name}/") and step in agenda().plan.steps]
        elif not matches:
            raise UserError(f"{store.root} has no step {name!r}. A run's steps are listed in its run.json.")
        named += matches
    doomed, lost = to_redo(store, lambda: agenda().plan, chosen, named)
    if named and lost:
        raise UserError(
            f"{len(lost)} steps depend on what you named, and this config cannot make them again, since their data "
            "is gone or belongs to another study. Nothing was deleted. "
            f"To lose them for good, name them too: {' '.join(lost)}"
        )
    for step in doomed:
        print(step)
        if not arguments.dry_run:
            store.remove(step)
    print(f"{'Would delete' if arguments.dry_run else 'Deleted'} {len(doomed)} steps.")
    _mention_kept(len(set(chosen).difference(doomed)))


def verify(arguments: argparse.Namespace) -> None:
    """Check every file in the store against its checksum."""
    store = _existing(_store(arguments, arguments.mend))
    found = {lost.file: lost for lost in faults(store)}
    for lost in found.values():
        print(f"{lost.file} {lost.problem}")
        if arguments.mend:
            store.set_aside(lost)
    if not found:
        print(f"All {len(store.ids()):,} steps are sound.")
    elif arguments.mend:
        print(f"What was damaged is now in {store.root / '.damaged'}. Run the study again to recompute it.")
    else:
        raise UserError(f"{len(found)} files are damaged or missing. Add --mend, and then run the study again.")


def forget(arguments: argparse.Namespace) -> None:
    """Remove the examples of a task or a class from the store and the output folder.

    Trained weights and scores are kept, so a model may still reproduce what it was trained on. Your own data files are
    not touched.
    """
    if not arguments.tasks and not arguments.classes:
        raise UserError("name what to forget, with --task or --class.")
    names = {"task": arguments.tasks, "class": arguments.classes}
    forgetting = Forgetting(project_of(arguments), _store(arguments, not arguments.dry_run), names)
    remarks, removals = forgetting.remarks(), forgetting.removals()
    for removal in removals:
        print(f"{removal.path}: {removal.what}")
        if not arguments.dry_run:
            removal.do()
    print(f"{'Would remove' if arguments.dry_run else 'Removed'} these {len(removals)}.")
    for remark in remarks:
        print(remark)
    print("The weights stay, and a model may still write what it was trained on. Your own files are not touched.")
