"""Writes all that a finished run needs in order to predict and to go on."""

import shutil
from pathlib import Path
from typing import Any

from cl_core.errors import UserError
from cl_core.files import new_folder, read_json
from cl_core.jobs.execute import execute
from cl_core.plan.vision.encoders import own_folder
from cl_core.store.saved import BACKBONE, STEPS, History, SavedRun, copy_step
from cl_core.store.steps import EXAMPLES, KINDS, MEMORY, WEIGHTS, Ref, step_from_json
from cl_core.store.store import Store
from cl_core.text.data.examples import read_examples
from cl_core.text.steps.kinds import EvaluateText, TrainTask
from cl_core.use.backbones import find_backbone
from cl_core.use.finished import FinishedRun
from cl_core.vision.steps.kinds import EvaluateVision


def save_run(run: FinishedRun, folder: Path, allow_old_data: bool, backbone: Path | None) -> list[str]:
    """Returns what the user should know about the state."""
    view, store, described = run.view, run.store, run.described()
    if "history" not in view:
        raise UserError(
            f"{run.folder} does not say how its run would go on. Run its study once more, which trains nothing."
        )
    can_go_on = view["can_go_on"]
    caveat = f"{described['method']} keeps old data, so its state " + (
        f"holds real {'examples' if run.is_text else 'images'}."
        if can_go_on
        else "can predict but cannot go on without that data."
    )
    if view["needs_old_data"] and not allow_old_data:
        raise UserError(f"{caveat} To save it all the same, pass --allow-old-data.")
    # No score needed them, so they were left until now.
    for step in (x for x in map(step_from_json, view["steps_to_go_on"]) if not store.has(x)):
        store.upgrade()
        run.import_parts(Ref(store.record(run.evaluation)["parents"]["encoder"]), planned=step)
        execute(step, store, lambda message: None)

    settings, notes = dict(described["settings"]), []
    with new_folder(folder) as draft:
        if run.is_text:
            model: str = (trained := store.step(Ref[EvaluateText](run.evaluation)).parents.model)
            steps, notes = (
                [model],
                [] if store.step(trained).buffer or store.step(trained).embeds else _repeated_inputs(store, trained),
            )
            if pretrained := find_backbone(run, trained, backbone):
                shutil.copytree(pretrained, draft / BACKBONE, ignore=_all_but_the_model, copy_function=shutil.copyfile)
                name = _without_folders(settings["backbone"], store.step(trained))
                settings |= dict.fromkeys(settings.keys() & {"backbone", "sentence_encoder"}, name)
        else:
            parents = store.step(Ref[EvaluateVision](run.evaluation)).parents
            model, steps = parents.encoder, [parents.encoder, *filter(None, [parents.classifier])]
            if frozen := store.facts(parents.encoder).get("frozen_in"):
                copy_step(store, frozen, Store(draft / STEPS), (WEIGHTS,))
            if folder_of_encoder := own_folder(settings["encoder"]):
                settings["encoder"] = f"hf:{folder_of_encoder.name}"
        for name in (*steps, *filter(None, [view["prototypes"]]), run.evaluation):
            copy_step(store, name, Store(draft / STEPS), KINDS[name.partition("/")[0]].carries)
        state = SavedRun(
            family="text" if run.is_text else "vision",
            method=described["method"],
            seed=described["seed"],
            settings=settings,
            history=History.model_validate(view["history"]),
            needs_old_data=not can_go_on,
            classifier=None if run.is_text else parents.classifier,
            model=model,
            prototypes=view["prototypes"],
            evaluation=run.evaluation,
        )
        state.write(draft)
    return notes + [caveat] * view["needs_old_data"]


def _all_but_the_model(folder: str, names: list[str]) -> list[str]:
    return [name for name in names if Path(name).suffix not in (".json", ".txt", ".model", ".jinja", ".safetensors")]


def _without_folders(name: str, step: TrainTask) -> str:
    return name if name == step.backbone.backbone else Path(name).name


def _repeated_inputs(store: Store, model: Ref[TrainTask]) -> list[str]:
    """A method's memory may hold text that it generated, and that may repeat what it was trained on."""
    held = set(_texts(read_json(store.file(model, MEMORY))))
    records = store.lineage([model]) if held else {}
    data = [step for step, record in records.items() if EXAMPLES in record["bytes"] and store.is_whole(step)]
    repeated = held & {example.input for step in data for example in read_examples(store.folder(step))}
    note = (
        f"the method's memory holds {len(held)} generated texts, of which {len(repeated)} equal a training input that "
        "is still in the store."
    )
    return [note] if held else []


def _texts(value: Any) -> list[str]:
    if isinstance(value, dict | list):
        return [text for item in (value.values() if isinstance(value, dict) else value) for text in _texts(item)]
    return [value] if isinstance(value, str) else []
