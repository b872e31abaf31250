"""What planning a text run and a vision run have in common."""

from collections.abc import Callable
from typing import Any

from cl_core.config.base import Resources, Settings
from cl_core.config.resolve import ChosenPart, Method
from cl_core.config.schema import Family, Split, Study
from cl_core.plan.model import Plan, Run
from cl_core.runtime.steps import Step, make_step


class Chain:
    """Makes the steps of one method under one seed."""

    def __init__(self, plan: Plan, study: Study, method: Method, seed: int) -> None:
        self.plan, self.study, self.method, self.seed = plan, study, method, seed
        self.context: dict[str, Any] = {
            "resources": method[Resources].model_dump(),
            "needs_gpu": study.needs_gpu and not plan.config.allow_cpu,
            "use_gpu": plan.config.use_gpu,
            "import_paths": plan.import_paths,
            "keep": plan.config.keep_checkpoints,
            "tensorboard": plan.config.tensorboard and str((plan.config.output / "tensorboard").absolute()),
        }

    def step(self, kind: str, label: str, *groups: Settings, parents: dict[str, Step | None], **values: Any) -> Step:
        label = f"{label}-seed{self.seed}"
        return self.plan.add(
            make_step(kind, label, *groups, parents=parents, context=self.context, seed=self.seed, **values)
        )

    def score(self, run: Run, tasks_learned: int, evaluation: Callable[[Split], Step]) -> None:
        run.evaluations.append((tasks_learned, evaluation(self.study.split).id))
        if self.study.pick:
            run.selection.append((tasks_learned, evaluation("validation").id))

    def for_first_task(self, family: Family, role: str) -> ChosenPart:
        """The method's part, or the one that it says learns the first task alike, with the settings that they share."""
        own = self.method.parts[role]
        if not own.part.first_task:
            return own
        part = self.plan.catalog.parts_of(family)[role][own.part.first_task]
        shared = {name: value for name, value in own.options if name in part.declares}
        return ChosenPart(own.part.first_task, part, part.options(**shared))

    def groups(self, *kinds: type[Settings]) -> list[Settings]:
        """Those of `kinds` that the method reads."""
        return [self.method[kind] for kind in kinds if kind in self.method]


def label_of(part: dict[str, Any]) -> str:
    """From the class, which is in the key, and not from a name, which the user may change."""
    return str(part["class"].rpartition(".")[2])
