"""Writes all that a finished run needs in order to predict and to go on."""

import shutil
from pathlib import Path

from cl_core.config.code import make_importable
from cl_core.deleting import delete_scratch
from cl_core.errors import UserError
from cl_core.files import new_folder
from cl_core.jobs.execute import execute
from cl_core.store.saved import BACKBONE, STEPS, History, SavedRun, copy_step
from cl_core.store.steps import KINDS, WEIGHTS, Ref, step_from_json
from cl_core.store.store import Store
from cl_core.text.kinds import EvaluateText, TrainTask
from cl_core.text.model.sentence_folders import module_folders
from cl_core.text.privacy.corpus import Corpus
from cl_core.text.privacy.records import RecordFilter
from cl_core.text.privacy.states import KEEP, scrub_model, without_lone_answers
from cl_core.text.tools.backbones import find_backbone
from cl_core.use.finished import FinishedRun
from cl_core.vision.kinds import EvaluateVision
from cl_core.vision.planning.encoders import own_folder

MODEL_SUFFIXES = (".json", ".txt", ".model", ".jinja", ".safetensors")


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

    settings, history, notes = dict(described["settings"]), History.model_validate(view["history"]), []
    corpus = Corpus(store, store.lineage([run.evaluation] * run.is_text), history.labels, history.answers)
    told = RecordFilter(corpus, corpus.trained, is_complete=not corpus.gone_tasks)
    with new_folder(folder) as draft:
        saved = Store(draft / STEPS)
        if run.is_text:
            model: str = (trained := store.step(Ref[EvaluateText](run.evaluation)).parents.model)
            steps = [model]
            make_importable(*store.record(model).get("import_paths", ()))
            if pretrained := find_backbone(run, trained, backbone):
                _copy_backbone(pretrained, draft / BACKBONE)
                name = _without_folders(settings["backbone"], store.step(trained))
                settings |= dict.fromkeys(settings.keys() & {"backbone", "sentence_encoder"}, name)
        else:
            parents = store.step(Ref[EvaluateVision](run.evaluation)).parents
            model, steps = parents.encoder, [parents.encoder, *filter(None, [parents.classifier])]
            if frozen := store.facts(parents.encoder).get("frozen_in"):
                copy_step(store, frozen, saved, (WEIGHTS,), told.shared(frozen))
            if folder_of_encoder := own_folder(settings["encoder"]):
                settings["encoder"] = f"hf:{folder_of_encoder.name}"
        for name in (*steps, *filter(None, [view["prototypes"]]), run.evaluation):
            copy_step(store, name, saved, KINDS[name.partition("/")[0]].carries, told.shared(name))
        if run.is_text and not allow_old_data:
            history, lone = without_lone_answers(history, corpus, model)
            notes += [f"{lone} answers stand for one example each, so they were left out. {KEEP}"] * bool(lone)
            notes += scrub_model(corpus, model, saved)
            for scratch in saved.root.glob(".*/"):
                delete_scratch(scratch)
        elif run.is_text and not view["needs_old_data"]:
            notes.append(
                "the state keeps any training texts that the method remembers, and answers that occurred once."
            )
        state = SavedRun(
            family="text" if run.is_text else "vision",
            method=described["method"],
            seed=described["seed"],
            settings=settings,
            history=history,
            needs_old_data=not can_go_on,
            classifier=None if run.is_text else parents.classifier,
            model=model,
            prototypes=view["prototypes"],
            evaluation=run.evaluation,
        )
        state.write(draft)
    return notes + [caveat] * view["needs_old_data"]


def _copy_backbone(source: Path, target: Path) -> None:
    """Without whatever else lies in its folder."""
    files = [*source.iterdir(), *(file for folder in module_folders(source) for file in folder.rglob("*"))]
    for file in (file for file in files if file.suffix in MODEL_SUFFIXES and file.is_file()):
        (copy := target / file.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)


def _without_folders(name: str, step: TrainTask) -> str:
    return name if name == step.backbone.backbone else Path(name).name
