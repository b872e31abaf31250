"""What a run's scenario means for its head, and which methods suit it."""

from dataclasses import dataclass

from cl_core.config.resolve import Method
from cl_core.config.schema import Distortions
from cl_core.config.vision import Decoder, Exemplars, FirstSchedule, Generator, Network, Schedule
from cl_core.errors import UserError
from cl_core.store.saved import SavedState
from cl_core.store.steps import Ref
from cl_core.vision.data.class_names import ClassName
from cl_core.vision.kinds import EvaluateVision, SharedHead, TrainEncoder

Tasks = list[list[str]]


def usual_scenario(order: object) -> str:
    return "domain" if isinstance(order, Distortions) else "class"


@dataclass(frozen=True)
class Scenario:
    kind: str
    tasks: Tasks
    """All of the order's, with those of a saved state and those after `stop_after`."""
    answers: list[str] | None
    """The classes that all domains have, if the tasks are domains."""
    is_distorted: bool
    saved: TrainEncoder | None

    @classmethod
    def of(cls, kind: str, tasks: Tasks, answers: list[str] | None, saved: SavedState | None) -> "Scenario":
        last = saved.store.step(Ref[TrainEncoder](saved.state.model)) if saved else None
        scored = saved.store.step(Ref[EvaluateVision](saved.state.evaluation)) if saved else None
        if saved and scored:
            was = "domain" if scored.shared else "task" if scored.gives_task else "class"
            if kind != was:
                raise UserError(f"{saved.folder} is a run of the scenario `{was}`. Set `scenario: {was}`.")
        if kind == "domain" and not answers and len(set(map(len, tasks))) > 1:
            raise UserError(
                "under `scenario: domain` all tasks share one head, so each task's n-th class is the n-th answer. "
                "Give all tasks the same number of classes."
            )
        answers = scored.shared.answers if answers and scored and scored.shared else answers
        return cls(kind, tasks, answers, bool(answers and ClassName.read(tasks[-1][0], True).is_distorted), last)

    def shared(self, classes: list[str]) -> SharedHead | None:
        if self.kind != "domain":
            return None
        if not self.answers:
            places = {name: at for task in self.tasks for at, name in enumerate(task)}
            return SharedHead(answers=self.tasks[0], rows=[places[name] for name in classes])
        plain = [ClassName.read(name, True).plain for name in classes]
        places = {x: at for at, x in enumerate(self.answers)}
        if new := next((name for name in plain if name not in places), None):
            raise UserError(f"the saved head has no output for the class {new!r}. Leave it out with `classes`.")
        return SharedHead(answers=self.answers, rows=[places[name] for name in plain])

    def with_outputs(self, network: Network, classes: int) -> Network:
        """The number of a head's outputs, if it has them all from the start. The data set has so many `classes`."""
        count = len(self.answers or self.tasks[0]) if self.kind == "domain" else sum(map(len, self.tasks))
        if self.kind != "domain" and network.head_outputs == "growing":
            return network
        given = (self.saved.network if self.saved else network).fixed_outputs
        if given and given < count and self.kind != "domain":
            raise UserError(
                f"the head has {given} outputs for {count} classes. Raise `head_outputs` from the first task on."
            )
        return network.model_copy(
            update={"head_outputs": count if self.kind == "domain" else given or max(count, classes)}
        )

    def check(self, method: Method) -> None:
        objective, classifier = method.parts["objective"], method.parts["classifier"]
        if "needs_growing_head" in objective.part.traits and method[Network].head_outputs != "growing":
            raise UserError(f"{objective.name} needs `head_outputs: growing`. Set that.")
        if self.kind != "domain":
            return
        buffer, parts_classes = method.get(Exemplars), Generator in method or Decoder in method
        if parts_classes or not is_plain(method) or "refines_head" in classifier.part.traits:
            raise UserError(
                "this method treats old and new classes differently, and under a shared head there are no new ones. "
                "Set `scenario: class`, or choose another method."
            )
        if buffer and buffer.buffer_per_class:
            raise UserError(
                "under a shared head, `buffer_per_class` would keep only the last domain. Set `buffer_size`."
            )


def is_plain(method: Method) -> bool:
    """Its objective needs no work between tasks in order to classify, and keeps nothing for each old class."""
    part = method.parts["objective"].part
    return not part.reads_prototypes and not {"keeps_every_class", "needs_growing_head"} & set(part.traits)


def can_stop_within_task(method: Method) -> bool:
    objective, classifier = method.parts["objective"].part, method.parts["classifier"].part
    is_head = not classifier.reads_prototypes and "fitted" not in classifier.traits
    return (
        is_head
        and is_plain(method)
        and objective.old_data != "joint"
        and not {"frozen", "merges", "ends_with_prototypes"} & set(objective.traits)
    )


def check_one_pass(method: Method) -> None:
    objective, epochs = method.parts["objective"], method[Schedule].epochs
    if "several_passes" in objective.part.traits or objective.part.old_data == "replayed":
        raise UserError(
            "this method passes over a task more than once, which `online` rules out. Choose another method."
        )
    if (epochs, method[FirstSchedule].epochs(epochs)) != (1, 1):
        raise UserError("`online` makes one pass over each task. Remove `epochs` and `first_epochs`.")
