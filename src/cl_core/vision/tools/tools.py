"""What the commands ask of vision runs."""

from collections.abc import Iterable
from pathlib import Path

from cl_core.config.schema import Dataset
from cl_core.data.findings import Findings
from cl_core.errors import UserError
from cl_core.plan.model import Plan, StudyPlan
from cl_core.store.saved import SavedRun
from cl_core.store.steps import AnyStep
from cl_core.use.comparing import Item
from cl_core.use.family import Reading, Tools
from cl_core.use.finished import FinishedRun
from cl_core.use.predictor import Predictor
from cl_core.vision.data.folders import picture_files
from cl_core.vision.data.layouts import user_sources
from cl_core.vision.planning.encoders import own_folder
from cl_core.vision.tools.forgetting import ForgottenImages
from cl_core.vision.tools.inspecting import describe_images


class VisionTools(Tools):
    examples = "images"
    forgetter = ForgottenImages

    def predictor(self, run: FinishedRun, device: str, backbone: Path | None) -> Predictor:
        from cl_core.vision.tools.predictor import ImagePredictor

        return ImagePredictor(run, device)

    def read_inputs(self, run: FinishedRun, given: list[str], file: Path | None, how: Reading) -> list[str]:
        if file or how.columns:
            raise UserError("--file and --column are for text runs. List image files or folders after RUN.")
        if not (files := [str(x) for name in given for x in picture_files(Path(name), how.note)]):
            raise UserError("there is nothing to predict. Give images after RUN.")
        return files

    def read_labelled(self, run: FinishedRun, data: Path, label: str | None, how: Reading) -> list[Item]:
        """Of a set that has a test split, only that."""
        findings, column = Findings(allowed=()), how.columns[0] if how.columns else None
        sources = user_sources(Dataset(path=data, image=column, label=label), Path(), findings)
        items = [Item(x.name, x, [x.label]) for x in sources.get("test", sources["train"]).pictures(findings)]
        for warning in findings.warnings:
            how.note(warning)
        return items

    def describe(self, plan: Plan, study: StudyPlan, steps: list[AnyStep], pictures: Path | None) -> Iterable[str]:
        return describe_images(plan, study, steps, pictures)

    def finish_state(
        self, run: FinishedRun, state: SavedRun, folder: Path, allow_old_data: bool, backbone: Path | None
    ) -> list[str]:
        if own := own_folder(state.settings["encoder"]):
            state.settings["encoder"] = f"hf:{own.name}"
        return []
