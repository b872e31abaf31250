"""Finds and copies the pretrained model below a finished run."""

import shutil
from pathlib import Path

from cl_core.config.text import SCRATCH
from cl_core.data.models import BY_CONTENT, folder_digest, hub_folder
from cl_core.errors import UserError
from cl_core.store.steps import Ref
from cl_core.text.kinds import TrainTask
from cl_core.text.model.sentence_folders import module_folders
from cl_core.use.finished import FinishedRun

MODEL_SUFFIXES = (".json", ".txt", ".model", ".jinja", ".safetensors")


def find_backbone(run: FinishedRun, model: Ref[TrainTask], given: Path | None) -> Path | None:
    record, step = run.store.record(model), run.store.step(model)
    name, revision = step.backbone.backbone, step.backbone.backbone_revision
    if name == SCRATCH:
        return None
    given = given or (run.saved.backbone if run.saved else None)
    is_local = name.startswith(BY_CONTENT)
    usual = Path(run.setting("backbone")).expanduser() if is_local else hub_folder(run.output / "data", name, revision)
    places = [given] if given else [usual, Path(record.get("backbone_folder") or usual)]
    folder = next((place for place in places if (place / "config.json").is_file()), None)
    if folder is None:
        raise UserError(f"the run's backbone is not in {places[-1]}. Say where it is with --backbone.")
    if is_local and step.leaves_backbone_out and BY_CONTENT + folder_digest(folder) != name:
        raise UserError(f"{folder} is not the model that these adapters were trained on. Name that with --backbone.")
    return folder.absolute()


def copy_backbone(source: Path, target: Path) -> None:
    """Without whatever else lies in its folder."""
    files = [*source.iterdir(), *(file for folder in module_folders(source) for file in folder.rglob("*"))]
    for file in (file for file in files if file.suffix in MODEL_SUFFIXES and file.is_file()):
        (copy := target / file.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
