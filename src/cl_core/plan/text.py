"""Plans a text run: for each task replay, training, prototypes and evaluation."""

from functools import partial
from pathlib import Path

from cl_core.config.resolve import ChosenPart, Method
from cl_core.config.schema import Split, Study
from cl_core.config.text import (
    SCRATCH,
    Backbone,
    Distillation,
    Frozen,
    Latent,
    Peft,
    Rehearsal,
    Replay,
    Shift,
    TextSample,
    TextTraining,
)
from cl_core.errors import UserError
from cl_core.plan.chain import Chain, label_of
from cl_core.plan.model import Plan, Run
from cl_core.plan.tasks import TextTasks
from cl_core.plan.weights import hub_model
from cl_core.runtime.models import folder_digest
from cl_core.runtime.steps import Step


class TextChain(Chain):
    def __init__(self, plan: Plan, study: Study, method: Method, seed: int, tasks: TextTasks) -> None:
        super().__init__(plan, study, method, seed)
        self.tasks, self.learner = tasks, method.parts["learner"]
        self.backbone, self.download = method[Backbone], None
        name, folder = self.backbone.backbone, Path(self.backbone.backbone).expanduser().absolute()
        if name != SCRATCH and folder.is_dir():
            self.backbone = self.backbone.model_copy(update={"backbone": f"sha256:{folder_digest(folder)}"})
            self.context["backbone"] = str(folder)
        elif name != SCRATCH:
            self.download = hub_model(plan, name, self.backbone.backbone_revision)
            self.context["backbone"] = self.download.context["target"]
        self.peft = self.groups(Peft) if Peft in method and method[Peft].peft_rank else []
        if self.peft and name == SCRATCH:
            raise UserError("`peft_rank` freezes the backbone, and `scratch` knows nothing. Name a pretrained one.")

    def run(self, order: str, tasks: list[str]) -> Run:
        run = Run(order, self.method.name, self.seed, {task: self.tasks.metric(task) for task in tasks})
        if self.learner.part.old_data == "joint":
            # Sorted, so that all orders of these tasks share the step.
            self._score(run, self._first(sorted(tasks)), tasks)
            return run
        model: Step | None = None
        prototypes: Step | None = None
        for number, task in enumerate(tasks, start=1):
            old, seen = model, tasks[:number]
            model = self._next(seen, old, prototypes) if old else self._first(seen)
            prototypes = self._prototypes(task, model, old, prototypes)
            if prototypes and self.study.prototype_error:
                true = (self._prototypes(name, model, None, None) for name in seen)
                run.prototype_checks.append((number, [step.id for step in (prototypes, *true) if step]))
            self._score(run, model, seen)
        run.final_prototypes = prototypes.id if prototypes else None
        return run

    def single_task(self, task: str) -> str:
        return self._evaluation(self._first([task]), [task], self.study.split).id

    def _score(self, run: Run, model: Step, tasks: list[str]) -> None:
        run.final_model = model.id
        self.score(run, len(tasks), partial(self._evaluation, model, tasks))

    def _data(self, task: str) -> Step:
        return self.tasks.step(task, "train", self.study.held_out, self.method[TextSample].train_examples)

    def _first(self, tasks: list[str]) -> Step:
        """It reads no setting of replay or distillation, so a sweep over those shares it."""
        return self._train(self.for_first_task("text", "learner"), 1, tasks, {})

    def _next(self, tasks: list[str], old: Step, prototypes: Step | None) -> Step:
        *earlier, task = tasks
        parents: dict[str, Step | None] = {"model": old}
        later_groups: list[type] = [Rehearsal, Distillation]
        if self.learner.part.samples_itself:
            later_groups.append(Replay)
        elif Replay in self.method:
            inputs = {"model": old, "prototypes": prototypes, "data": self._data(task), "backbone": self.download}
            parents["replay"] = self.step("generate_replay", f"t{len(tasks)}", self.method[Replay], parents=inputs)
        if self.learner.part.old_data == "replayed":
            parents |= {f"data {name}": self._data(name) for name in earlier}
        return self._train(self.learner, len(tasks), [task], parents, *later_groups)

    def _train(
        self, learner: ChosenPart, number: int, tasks: list[str], parents: dict[str, Step | None], *more: type
    ) -> Step:
        part = learner.as_setting(first_task=number == 1)
        parents = parents | {f"data {task}": self._data(task) for task in tasks} | {"backbone": self.download}
        groups = [self.backbone, *self.peft, *self.groups(TextTraining, Latent, Frozen, *more)]
        label = f"{label_of(part)}-t{number}-{tasks[0] if len(tasks) == 1 else 'joint'}"
        return self.step("train_task", label, *groups, parents=parents, learner=part, task=tasks)

    def _prototypes(self, task: str, model: Step, old: Step | None, stored: Step | None) -> Step | None:
        if Shift not in self.method:
            return None
        parents = {"model": model, "old_model": old, "prototypes": stored}
        parents |= {"data": self._data(task), "backbone": self.download}
        if old and self.method[Shift].shift_from == "pseudo_samples":
            parents["replay"] = self.plan.steps[model.parents["replay"]]
        return self.step("update_prototypes", task, *(self.groups(Shift) if old else []), parents=parents, task=task)

    def _evaluation(self, model: Step, tasks: list[str], split: Split) -> Step:
        limit = self.method[TextSample].eval_examples
        data = {f"data {task}": self.tasks.step(task, split, self.study.held_out, limit) for task in tasks}
        label = model.key.rsplit("-", 2)[0]
        parents = {"model": model, "backbone": self.download, **data}
        return self.step("evaluate_text", label, parents=parents, answering=self.learner.read_from("evaluation"))
