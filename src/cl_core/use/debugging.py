"""Runs one step in the foreground, with a debugger at hand, and stores nothing."""

import pdb
import sys
import traceback
from bdb import BdbQuit
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from cl_core import migrate
from cl_core.config.code import make_importable, package_fingerprint
from cl_core.config.parts import PartSetting
from cl_core.errors import UserError
from cl_core.files import read_json, temporary_folder
from cl_core.jobs.blame import is_plugins_frame
from cl_core.jobs.execute import make
from cl_core.launch.specs import kept_spec
from cl_core.plan.model import Plan
from cl_core.store.saved import SavedState
from cl_core.store.scratch import ScratchStore
from cl_core.store.steps import AnyStep, step_from_json
from cl_core.store.store import STEP_ID, Store

CHOICES_SHOWN = 20


@dataclass(frozen=True)
class Case:
    step: AnyStep
    store: Store
    missing: list[AnyStep] = field(default_factory=list)
    """What it rests on and the store lacks, parents first."""
    saved: Iterable[SavedState] = ()


def find_case(name: str, output: Path, plan: Callable[[], Plan]) -> Case:
    """A step that failed runs as it was, under today's code. Any other is looked up in the plan."""
    for file in sorted(output.glob(str(kept_spec(Path(), "*/*")))):
        if name in (file.stem, f"{file.parent.name}/{file.stem}"):
            content = read_json(file)
            step, store = step_from_json(content["step"]), migrate.open_store(Path(content["store"]))
            if all(store.is_whole(x) or x.startswith("download_") for x in step.roles.values()):
                return Case(_with_todays_code(step), store)
    step = _planned(name, planned := plan())
    if not step.is_stored and planned.store.has(step):
        raise UserError(f"{step.target} is downloaded already, so there is nothing to run. Name another step.")
    wanted = planned.missing(planned.parents(step), lambda x: planned.store.has(planned.steps[x]))
    missing = [x for x in planned.steps.values() if x.id in wanted]
    if obstacle := next((planned.obstacles[x.id] for x in (*missing, step) if x.id in planned.obstacles), None):
        raise UserError(obstacle)
    return Case(step, planned.store, missing, planned.saved.values())


def _with_todays_code(step: AnyStep) -> AnyStep:
    make_importable(*step.context.import_paths)
    parts = {name: x for name, x in vars(step).items() if isinstance(x, PartSetting) and x.code}
    codes = {name: package_fingerprint(x.class_path.rpartition(".")[0]) for name, x in parts.items()}
    changes: dict[str, Any] = {name: x.model_copy(update={"code": codes[name]}) for name, x in parts.items()}
    return replace(step, **changes)


def _planned(name: str, plan: Plan) -> AnyStep:
    """An edit of a plug-in changes the hash that ends a key, so the rest is enough."""
    slug = name[:-16] if STEP_ID.fullmatch(name if "/" in name else f"kind/{name}") else name
    for start in (name, slug):
        found = [x for x in plan.steps.values() if x.id.startswith(start) or x.key.startswith(start)]
        if len(found) == 1:
            return found[0]
        if found:
            break
    choices = [x.id for x in found or plan.steps.values() if found or x.trains]
    problem = f"{len(found)} steps start with {name!r}" if found else f"no step of this config is called {name!r}"
    listed = "".join(f"\n  {x}" for x in choices[:CHOICES_SHOWN]) + "\n  ..." * (len(choices) > CHOICES_SHOWN)
    raise UserError(f"{problem}. Give the study's --configfile, and a step such as:{listed}")


def debug_case(case: Case) -> bool:
    """Whether the step ran to its end."""
    saved = [x for state in case.saved for x in state.steps if not case.store.is_whole(x)]
    with temporary_folder() as folder:
        store = ScratchStore(folder, case.store, {case.step.id, *(x.id for x in case.missing), *saved})
        for state in case.saved:
            for name in set(state.steps) & set(saved):
                store.folder(name).parent.mkdir(parents=True, exist_ok=True)
                store.folder(name).symlink_to(state.store.folder(name).absolute())
        try:
            for step in _in_turn(case):
                # A debugger can follow one process.
                resources = step.context.resources.model_copy(update={"devices_per_job": 1})
                quiet = replace(step, context=replace(step.context, tensorboard=None, resources=resources))
                make(quiet, store, print, step.context.resources.threads)
        except BdbQuit:
            return False
        except Exception as error:
            traceback.print_exc()
            _post_mortem(error)
            return False
    return True


def _in_turn(case: Case) -> Iterator[AnyStep]:
    """Breakpoints count only in the step itself."""
    usual, sys.breakpointhook = sys.breakpointhook, lambda *arguments, **options: None
    try:
        for step in case.missing:
            print(f"First making {step.id}, which it needs.")
            yield step
    finally:
        sys.breakpointhook = usual
    print(f"Running {case.step.id}.")
    yield case.step


def _post_mortem(error: Exception) -> None:
    """It starts in the plug-in's innermost frame."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)][::-1]
    debugger, depth = pdb.Pdb(), next((at for at, frame in enumerate(frames) if is_plugins_frame(frame)), 0)
    debugger.reset()
    debugger.cmdqueue += [f"up {depth}"] * bool(depth)
    print("This is a post-mortem. `p NAME` prints a value, `up` and `down` move, and `q` ends it.")
    debugger.interaction(None, error.__traceback__)
