"""What the commands that use a finished run, or its data, ask of a family."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from cl_core.config.code import import_object
from cl_core.config.families import Family
from cl_core.data.findings import Note
from cl_core.errors import UserError
from cl_core.plan.model import Plan, StudyPlan
from cl_core.store.saved import SavedRun
from cl_core.store.steps import AnyStep
from cl_core.store.store import Store
from cl_core.use.comparing import Item
from cl_core.use.finished import FinishedRun
from cl_core.use.predictor import Predictor
from cl_core.use.records import RecordFilter
from cl_core.use.removals import Forgetter


@dataclass(frozen=True)
class Reading:
    """What the command line says of how to read a file of inputs."""

    columns: list[str] | None
    task: str | None
    note: Note


class Tools:
    examples = "examples"
    """Its word for them, in messages."""
    forgetter: type[Forgetter] | None = None

    def predictor(self, run: FinishedRun, device: str, backbone: Path | None) -> Predictor:
        raise UserError(f"a {run.family.name} run cannot predict. Its scores are in its study's tables.")

    def read_inputs(self, run: FinishedRun, given: list[str], file: Path | None, how: Reading) -> list[str]:
        """For `predict`."""
        return given

    def read_labelled(self, run: FinishedRun, data: Path, label: str | None, how: Reading) -> list[Item]:
        """For `compare`."""
        return []

    def count_learned(self, run: FinishedRun, items: list[Item]) -> int:
        """Those that the run is known to have trained on."""
        return 0

    def describe(self, plan: Plan, study: StudyPlan, steps: list[AnyStep], pictures: Path | None) -> Iterable[str]:
        """For `check`: the data as these steps will read it."""
        return ()

    def state_filter(self, run: FinishedRun) -> RecordFilter:
        return RecordFilter(run.store)

    def finish_state(
        self, run: FinishedRun, state: SavedRun, folder: Path, allow_old_data: bool, backbone: Path | None
    ) -> list[str]:
        """For `save`, once the steps are in `folder`. It may change `state`, and returns what the user should know."""
        return []

    def pack_filter(self, store: Store, study: StudyPlan) -> RecordFilter:
        return RecordFilter(store)


def tools_of(family: Family) -> Tools:
    tools: Tools = import_object(family.tools)()
    return tools
