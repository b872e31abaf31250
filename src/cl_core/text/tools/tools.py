"""What the commands ask of text runs."""

from collections.abc import Iterable
from pathlib import Path

from cl_core.config.schema import Task
from cl_core.data.own_splits import scoring_validation
from cl_core.errors import UserError
from cl_core.plan.model import Plan, StudyPlan
from cl_core.store.saved import BACKBONE, STEPS, SavedRun
from cl_core.store.steps import AnyStep, Ref
from cl_core.store.store import Store
from cl_core.text.data.examples import normalised, read_examples
from cl_core.text.data.user_tasks import read_file, read_inputs
from cl_core.text.kinds import TrainTask
from cl_core.text.privacy.corpus import corpus_of
from cl_core.text.privacy.packs import PackFilter
from cl_core.text.privacy.records import TextFilter
from cl_core.text.privacy.states import scrub_state
from cl_core.text.reporting.examples import training_data
from cl_core.text.tools.backbones import copy_backbone, find_backbone
from cl_core.text.tools.forgetting import ForgottenTexts
from cl_core.text.tools.inspecting import describe_texts
from cl_core.use.comparing import Item
from cl_core.use.family import Reading, Tools
from cl_core.use.finished import FinishedRun
from cl_core.use.predictor import Predictor
from cl_core.use.records import RecordFilter

TABLES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".parquet", ".xlsx")


class TextTools(Tools):
    forgetter = ForgottenTexts

    def predictor(self, run: FinishedRun, device: str, backbone: Path | None) -> Predictor:
        from cl_core.text.tools.predictor import TextPredictor

        return TextPredictor(run, device, backbone)

    def read_inputs(self, run: FinishedRun, given: list[str], file: Path | None, how: Reading) -> list[str]:
        if how.columns and not file:
            raise UserError("--column names a column of --file. Add --file, or remove --column.")
        if text := next((text for text in given if text.endswith(TABLES) and Path(text).is_file()), None):
            raise UserError(f"{text} is a file, and its name would be taken for a text. Write --file before it.")
        if file and (how.columns or file.suffix.lower() == ".txt"):
            given = [*given, *read_inputs(file, how.columns, how.note)]
        elif file:
            given = [*given, *run.with_columns(how.task, lambda own, _: read_inputs(file, own, how.note))]
        if not given:
            raise UserError("there is nothing to predict. Give texts or --file after RUN.")
        return given

    def read_labelled(self, run: FinishedRun, data: Path, label: str | None, how: Reading) -> list[Item]:
        """Of a table that marks splits, only the held-out rows."""

        def read(inputs: list[str], targets: list[str]) -> list[Item]:
            task = Task(test=data, input=how.columns or inputs, target=[label] if label else targets)
            examples, marks = read_file(data, task, how.note)
            if marks:
                held_out = scoring_validation({mark: mark for mark in marks})["test"]
                examples = [x for x, mark in zip(examples, marks, strict=True) if mark == held_out]
            return [Item(x.input, x.input, x.targets) for x in examples]

        return run.with_columns(how.task, read)

    def count_learned(self, run: FinishedRun, items: list[Item]) -> int:
        data = filter(run.store.is_whole, training_data(run.store, run.model).values())
        learned = {normalised(x.input) for step in data for x in read_examples(run.store.folder(step))}
        return sum(normalised(item.input) in learned for item in items)

    def describe(self, plan: Plan, study: StudyPlan, steps: list[AnyStep], pictures: Path | None) -> Iterable[str]:
        return describe_texts(plan, study, steps)

    def state_filter(self, run: FinishedRun) -> RecordFilter:
        corpus = corpus_of(run)
        return TextFilter(corpus, corpus.trained, is_complete=not corpus.gone_tasks)

    def finish_state(
        self, run: FinishedRun, state: SavedRun, folder: Path, allow_old_data: bool, backbone: Path | None
    ) -> list[str]:
        model = Ref[TrainTask](run.model)
        if pretrained := find_backbone(run, model, backbone):
            copy_backbone(pretrained, folder / BACKBONE)
            if (name := state.settings["backbone"]) != run.store.step(model).backbone.backbone:
                name = Path(name).name
            state.settings |= dict.fromkeys(state.settings.keys() & {"backbone", "sentence_encoder"}, name)
        if not allow_old_data:
            return list(scrub_state(corpus_of(run), state, Store(folder / STEPS)))
        kept = "the state keeps any training texts that the method remembers, and answers that occurred once."
        return [kept] * (not run.view["needs_old_data"])

    def pack_filter(self, store: Store, study: StudyPlan) -> RecordFilter:
        return PackFilter(store, study)
