"""Removes a task's or a class's examples from the store and the output. Models and scores stay."""

from collections.abc import Collection, Iterator, Mapping
from functools import partial
from pathlib import Path

from safetensors import SafetensorError, safe_open

from cl_core.config.families import families, family_of
from cl_core.config.load import Project
from cl_core.deleting import files_named
from cl_core.files import is_locked
from cl_core.store.steps import known_kinds
from cl_core.store.store import STEP_FILE, Store
from cl_core.use.family import tools_of
from cl_core.use.forgotten_pages import from_output
from cl_core.use.removals import Removal, deletion


class Forgetting:
    def __init__(self, project: Project, store: Store, names: Mapping[str, Collection[str]]) -> None:
        """`names` are by the command's option."""
        self.store, self.output = store, project.config.output
        store.finish_redactions()
        self.records = {step: store.record(step) for step in store.ids()}
        self.forgetters = {
            family.name: kind(project, store, self.records, names[kind.what])
            for family in families().values()
            if (kind := tools_of(family).forgetter) and names.get(kind.what)
        }

    def remarks(self) -> list[str]:
        return [remark for forgetter in self.forgetters.values() for remark in forgetter.remarks()]

    def removals(self) -> list[Removal]:
        """The copies in the output come first, so that an interrupted command finds the task in the store again."""
        own = self.forgetters.values()
        return [*from_output(self.output, own), *self._leftovers(), *(x for each in own for x in each.removals())]

    def _leftovers(self) -> Iterator[Removal]:
        """Logs can quote an example, and a step that was killed or damaged leaves its files behind."""
        left = (
            x for name in ("score_study/*.json", "*/*.log") for x in self.output.glob(f".workflow/live/*/specs/{name}")
        )
        for file in left:
            if not is_locked(file.parents[2].with_suffix(".lock")):
                yield deletion(file, "the warnings and file names of a workflow that was killed")
        for log in sorted(self.output.glob("logs/*/*.log")):
            if any(x.may_be_logged_by(f"{log.parent.name}/{log.stem}") for x in self.forgetters.values()):
                yield deletion(log, "a log")
        for folder in (*self.store.root.glob(".damaged/*/*/*/"), *self.store.root.glob(".drafts/*/*/")):
            for file in filter(self._may_hold_examples, files_named(folder, STEP_FILE)):
                yield deletion(file, "what a damaged or killed step left")
        for folder in self.store.root.glob(".progress/*/*/"):
            kind = known_kinds().get(folder.parent.name)
            if kind and family_of(kind.__module__).name in self.forgetters:
                for file in filter(_holds_examples, self.store.progress_files(f"{kind.kind}/{folder.name}")):
                    yield deletion(file, "saved progress, with a buffer, a memory or features")
        for step in (step for step in self.store.folders() if step not in self.records):
            if any(map(self._may_hold_examples, self.store.own_files(step))):
                yield Removal(self.store.folder(step), "a damaged step", partial(self.store.remove, step))

    def _may_hold_examples(self, file: Path) -> bool:
        return any(forgetter.may_hold(file) for forgetter in self.forgetters.values())


def _holds_examples(progress: Path) -> bool:
    try:
        with safe_open(progress, "numpy") as file:
            return any(x.endswith("buffer.pixels") or x in ("features", "learner") for x in file.keys())  # noqa: SIM118
    except SafetensorError:
        return True
