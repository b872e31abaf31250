"""Writes all that a finished run needs in order to predict and to go on."""

from pathlib import Path

from cl_core.config.code import make_importable
from cl_core.errors import UserError
from cl_core.files import new_folder
from cl_core.jobs.execute import execute
from cl_core.store.saved import STEPS, SavedRun, copy_step
from cl_core.store.steps import WEIGHTS, Ref, kind_of, step_from_json
from cl_core.store.store import Store
from cl_core.use.family import tools_of
from cl_core.use.finished import FinishedRun


def save_run(run: FinishedRun, folder: Path, allow_old_data: bool, backbone: Path | None) -> list[str]:
    """Returns what the user should know about the state."""
    view, store, described = run.view, run.store, run.described()
    tools = tools_of(run.family)
    if "history" not in view:
        raise UserError(
            f"{run.folder} lacks the information that is needed to continue its run. Run its study once more, which "
            "trains nothing."
        )
    can_go_on = view["can_go_on"]
    caveat = f"{described['method']} keeps old data, so its state " + (
        f"holds real {tools.examples}."
        if can_go_on
        else "can predict but cannot learn further tasks without that data."
    )
    if view["needs_old_data"] and not allow_old_data:
        raise UserError(f"{caveat} To save it anyway, pass --allow-old-data.")
    # No score needed them, so they were left until now.
    for step in (x for x in map(step_from_json, view["steps_to_go_on"]) if not store.has(x)):
        store.upgrade()
        run.import_parts(Ref(run.model), planned=step)
        execute(step, store, lambda message: None)

    make_importable(*store.record(run.model).get("import_paths", ()))
    state = SavedRun(
        family=run.family.name,
        method=described["method"],
        seed=described["seed"],
        settings=described["settings"],
        history=run.history,
        needs_old_data=not can_go_on,
        classifier=store.record(run.evaluation)["parents"].get("classifier"),
        model=run.model,
        prototypes=view["prototypes"],
        evaluation=run.evaluation,
    )
    with new_folder(folder) as draft:
        saved, told = Store(draft / STEPS), tools.state_filter(run)
        if frozen := store.record(run.model)["facts"].get("frozen_in"):
            copy_step(store, frozen, saved, (WEIGHTS,), told.shared(frozen))
        for name in filter(None, [state.model, state.classifier, state.prototypes, state.evaluation]):
            copy_step(store, name, saved, kind_of(name).carries, told.shared(name))
        notes = tools.finish_state(run, state, draft, allow_old_data, backbone)
        state.write(draft)
    return notes + [caveat] * view["needs_old_data"]
