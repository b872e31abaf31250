"""Plans a text run: for each task replay, training, prototypes and evaluation."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from cl_core.config import text
from cl_core.config.buffer import BufferSettings
from cl_core.config.families import TEXT
from cl_core.config.resolve import ChosenPart, Method
from cl_core.config.schema import Split, Study
from cl_core.data.findings import Findings
from cl_core.data.models import BY_CONTENT, folder_digest
from cl_core.errors import NEEDS_WHOLE_WEIGHTS, UserError, unknown
from cl_core.files import file_digest
from cl_core.jobs.downloads import DownloadBackbone
from cl_core.metrics.labels import Naming
from cl_core.plan.chain import Chain
from cl_core.plan.model import Plan, Run
from cl_core.plan.weights import hub_model
from cl_core.store.steps import Ref
from cl_core.text.kinds import (
    EvaluateText,
    EvaluationParents,
    GenerateReplay,
    ModelContext,
    PrepareText,
    ProbeContext,
    ProbeParents,
    PrototypeParents,
    ReplayParents,
    TrainParents,
    TrainTask,
    UncheckedTask,
    UpdatePrototypes,
)
from cl_core.text.model.backbones import backbone_type
from cl_core.text.model.sentence_folders import SentenceModel, sentence_model
from cl_core.text.planning import language_models
from cl_core.text.planning.labels import StudyLabels
from cl_core.text.planning.probes import Probe, obstacle
from cl_core.text.planning.tasks import TextTasks

Model = Ref[TrainTask]
Prototypes = Ref[UpdatePrototypes]


class TextChain(Chain):
    def __init__(
        self, plan: Plan, study: Study, method: Method, seed: int, tasks: TextTasks, labels: StudyLabels
    ) -> None:
        super().__init__(plan, study, method, seed)
        self.labels = labels
        self.probes: list[Probe] = []
        self.tasks, self.learner, self.backbone = tasks, method.parts["learner"], method[text.Backbone]
        self.download: Ref[DownloadBackbone] | None = None
        self.embeds = text.Embedding in method
        self.type = backbone_type(self.backbone, self.embeds)
        if self.embeds and self.backbone.backbone == text.SCRATCH:
            raise UserError("`sentence_encoder` must be pretrained. Name one, or leave the setting out.")
        for task in self.backbone.task_prompts.keys() - {*plan.config.tasks, *plan.catalog.tasks}:
            if not (self.saved and task in self.saved.state.history.tasks):
                raise UserError(f"`task_prompts`: {unknown('task', task, {*plan.config.tasks, *plan.catalog.tasks})}")
        name, local, folder = self.backbone.backbone, Path(self.backbone.backbone).expanduser().absolute(), None
        if self.saved:
            folder = str(self.saved.backbone) if self.saved.backbone else None
            keyed = self.saved.store.step(Model(self.saved.state.model)).backbone.backbone
            self.backbone = self.backbone.model_copy(update={"backbone": keyed})
        elif name != text.SCRATCH and local.is_dir():
            folder = str(local)
            self.backbone = self.backbone.model_copy(update={"backbone": BY_CONTENT + folder_digest(local)})
        elif name != text.SCRATCH:
            self.download = hub_model(plan, name, self.backbone.backbone_revision)
            folder = plan[self.download].target
        self.sentence_model = self._sentence_model(folder) if self.embeds else None
        if self.embeds:
            # A sentence encoder learns a task in seconds.
            resources = self.shared_context.resources.model_copy(update={"devices_per_job": 1})
            self.shared_context = replace(self.shared_context, resources=resources)
        self.context = ModelContext(
            **vars(self.shared_context),
            backbone=folder,
            backbone_name=self.backbone.backbone,
            copies=self.learner.part.copies,
            merges="merges" in self.learner.part.traits,
            fitted_numbers=self.learner.fitted_numbers,
            takes_encoder_decoder=self.learner.part.encoder_decoder,
        )
        peft = method.get(text.Peft)
        self.peft = peft if peft and peft.peft_rank else None
        if self.peft and name == text.SCRATCH:
            raise UserError(
                "`peft_rank` freezes the backbone, and `scratch` has random weights. Set `backbone` to a pretrained "
                "model."
            )
        is_frozen = self.peft or text.Frozen in method or "untrained" in self.learner.part.traits
        if self.backbone.frozen_base != "stored" and not is_frozen:
            raise UserError("this method would train all weights. Set `peft_rank`, or `frozen_base: stored`.")
        self._check_sharding()

    def _check_sharding(self) -> None:
        resources, traits = self.context.resources, self.learner.part.traits
        if not resources.sharded or resources.devices_per_job == 1:
            return
        if "merges" in traits:
            raise UserError("merging needs the whole weights on each device. Set `sharded: false`.")
        if "flat_weights" in traits and not self.peft:
            raise UserError(f"this method {NEEDS_WHOLE_WEIGHTS}")

    def _sentence_model(self, folder: str | None) -> SentenceModel | None:
        if self.saved:
            return self.saved.store.step(Model(self.saved.state.model)).sentence_model
        own = None if self.download else Path(str(folder))
        return sentence_model(self.method[text.Embedding], "sentence_tokens" in self.method.given, own)

    def run(self, order: str, tasks: list[str]) -> Run:
        state = self.saved and self.saved.state
        learned = list(state.history.tasks) if state else []
        tasks = [*learned, *tasks]
        run = self.new_run(order, {task: self.tasks.metric(task) for task in tasks})
        run.columns = {task: own for task in tasks if (own := self.tasks.columns(task))}
        run.answers = {task: kind for task in tasks if (kind := self.tasks.declared_answers(task))}
        model = Model(state.model) if state else None
        self._probe(run, len(learned), model)
        if self.learner.part.old_data == "joint":
            # Sorted, so that all orders of these tasks share the step.
            self._score(run, self._first(sorted(tasks)), tasks)
            return run
        prototypes = Prototypes(state.prototypes) if state and state.prototypes else None
        for number, task in list(enumerate(tasks, start=1))[len(learned) :]:
            old, seen = model, tasks[:number]
            model = self._next(seen, old, prototypes) if old else self._first(seen)
            if text.Shift in self.method:
                prototypes = self._prototypes(task, model, old, prototypes)
                if self.study.prototype_error:
                    true = (self._prototypes(name, model, None, None) for name in seen)
                    run.prototype_checks.append((number, [prototypes, *true]))
            self._score(run, model, seen)
        run.final_prototypes = run.prototypes = prototypes
        return run

    def single_task(self, task: str) -> str:
        return self._evaluation(self._first([task]), [task], self.study.split, is_last=False)

    def _score(self, run: Run, model: Model, tasks: list[str]) -> None:
        run.final_model = model
        self._probe(run, len(tasks), model)
        self.score(run, len(tasks), partial(self._evaluation, model, tasks, is_last=len(tasks) == len(run.tasks)))
        scored = self.plan[Ref[EvaluateText](run.evaluations[-1][1])].parents.data
        run.unscored += [task for task in tasks if task not in scored and task not in run.unscored]

    def take_probes(self, probes: list[Probe]) -> Findings:
        """Those that it can be scored on. The findings name the others."""
        findings, backbone = Findings(self.method.base), self.type(self.backbone, self.context.backbone)
        for probe in probes:
            if reason := obstacle(probe, self.method, backbone):
                findings.caution(f"this method cannot be scored on the probe {probe.name}, since it {reason}")
            else:
                self.probes.append(probe)
        return findings

    def _probe(self, run: Run, tasks_learned: int, model: Model | None) -> None:
        parents, context = ProbeParents(model=model, backbone=self.download), ProbeContext(**vars(self.context))
        steps = {}
        for probe in self.probes:
            steps[probe.name] = replace(
                probe.step(self.backbone, parents, context, self.seed),
                answering=(self.learner.read_from("evaluation") or None) if model else None,
                chat_template=self._chat_template() if probe.is_prompted and not model else None,
            )
        self.probe(run, tasks_learned, model, steps)

    def _data(self, task: str) -> Ref[PrepareText]:
        step = self.tasks.step(task, "train", self.study.held_out, self.method[text.TextSample].train_examples)
        if step is None:
            raise UserError(
                f"the file of {task} is gone, and this run needs other examples of it than earlier runs did. Put the "
                "file back."
            )
        return step

    def _first(self, tasks: list[str]) -> Model:
        parents = TrainParents(data={task: self._data(task) for task in tasks}, backbone=self.download)
        return self._train(self.for_first_task(TEXT), 1, tasks, parents)

    def _next(self, tasks: list[str], old: Model, prototypes: Prototypes | None) -> Model:
        replay = None
        if text.Replay in self.method and "samples_itself" not in self.learner.part.traits:
            step = GenerateReplay(
                label=self.label(f"t{len(tasks)}"),
                parents=ReplayParents(
                    model=old, prototypes=prototypes, data=self._data(tasks[-1]), backbone=self.download
                ),
                context=self.context,
                seed=self.seed,
                replay=self.method[text.Replay],
            )
            replay = self.plan.add(step)
        data = {task: self._data(task) for task in (tasks if self.learner.part.old_data == "replayed" else tasks[-1:])}
        parents = TrainParents(model=old, replay=replay, data=data, backbone=self.download)
        return self._train(self.learner, len(tasks), tasks[-1:], parents)

    def _train(self, learner: ChosenPart, number: int, tasks: list[str], parents: TrainParents) -> Model:
        """The first task reads no setting of replay or distillation, so a sweep over those shares it."""
        method, part, is_later = self.method, learner.as_setting(first_task=number == 1), number > 1
        unchecked = {task: left for task in tasks if (left := self._reading(task)[1])}
        training = method.get(text.TextTraining) or text.TextTraining()
        step = TrainTask(
            label=self.label(part.id, f"t{number}", tasks[0] if len(tasks) == 1 else "joint"),
            parents=parents,
            context=replace(self.context, effort=learner.part.effort[is_later], unchecked=unchecked),
            seed=self.seed,
            learner=part,
            task=tasks,
            backbone=self._prompting(tasks, parents.model),
            training=training,
            peft=self.peft,
            latent=method.get(text.Latent),
            frozen=method.get(text.Frozen),
            rehearsal=method.get(text.Rehearsal) if is_later else None,
            distillation=method.get(text.Distillation) if is_later else None,
            untrained=("untrained" in learner.part.traits and self.backbone.backbone != text.SCRATCH) or None,
            embeds=self.embeds or None,
            sentence_model=self.sentence_model,
            buffer=(buffer := method.get(BufferSettings)) and buffer.for_step(self.order_length, training.epochs),
            chat_template=self._chat_template(),
            replay=method.get(text.Replay) if is_later and "samples_itself" in learner.part.traits else None,
        )
        step = self._after_forgetting(step, parents.model) if parents.model else step
        if self.context.backbone and not self.plan.store.is_finished(step.id):
            language_models.check_backbone(step)
        return self.plan.add(step)

    def _after_forgetting(self, step: TrainTask, old: Model) -> TrainTask:
        """A memory that `forget` has thinned gives another model, and so another key. A finished step stays."""
        store = self.plan.store if self.plan.store.is_finished(old) or not self.saved else self.saved.store
        if not (store.is_finished(old) and (tasks := store.record(old).get("scrubbed"))):
            return step
        earlier = (x for x in self.plan.finished(TrainTask.kind).values() if x["parents"].get("model") == old)
        made = (replace(step, scrubbed=x["settings"].get("scrubbed")) for x in earlier)
        return next((x for x in made if self.plan.store.is_finished(x.id)), replace(step, scrubbed=tasks))

    def _prompting(self, tasks: list[str], old: Model | None) -> text.Backbone:
        """The backbone with the prompts of `tasks` and of those before, so that no key holds a later task's."""
        given, usual = self.backbone, self.backbone.prompt.replace(text.INTENT_QUESTION, "")
        before = old and (self.plan[old] if old in self.plan.steps or not self.saved else self.saved.store.step(old))
        prompts = dict(before.backbone.task_prompts) if before else {}
        for task in () if "prompt" in self.type.unread else tasks:
            prompt = given.task_prompts.get(task, self.tasks.instruction(task) or given.prompt).replace(
                text.INTENT_QUESTION, self.tasks.intent_question(task)
            )
            prompts |= {task: prompt} if prompt != usual else {}
        return given.model_copy(update={"prompt": usual, "task_prompts": prompts})

    def _chat_template(self) -> str | None:
        """The digest of a user's folder leaves it out, since only a chat reads it."""
        is_own = self.backbone.chat and self.backbone.backbone.startswith(BY_CONTENT)
        file = Path(str(self.context.backbone), "chat_template.jinja")
        return file_digest(file) if is_own and file.is_file() else None

    def reading_findings(self, tasks: list[str]) -> list[Findings]:
        if text.Replay in self.method:
            language_models.check_question(self.type(self.backbone, self.context.backbone))
        return [self._reading(task)[0] for task in tasks]

    def _reading(self, task: str) -> tuple[Findings, UncheckedTask | None]:
        if not self.type.writes_answers:
            self.tasks.check_labels(task, self.study.held_out)
        backbone = self.type(self._prompting([task], None), self.context.backbone, self.sentence_model)
        return self.tasks.check_reading(task, self.study.held_out, backbone, text.Replay in self.method)

    def _prototypes(self, task: str, model: Model, old: Model | None, stored: Prototypes | None) -> Prototypes:
        shift = self.method[text.Shift] if old else None
        replay = self.plan[model].parents.replay if shift and shift.shift_from == "pseudo_samples" else None
        parents = PrototypeParents(
            model=model, old_model=old, prototypes=stored, data=self._data(task), backbone=self.download, replay=replay
        )
        step = UpdatePrototypes(
            label=self.label(task), parents=parents, context=self.context, seed=self.seed, task=task, shift=shift
        )
        return self.plan.add(step)

    def _evaluation(self, model: Model, tasks: list[str], split: Split, is_last: bool) -> str:
        limit = self.method[text.TextSample].eval_examples
        found = {task: self.tasks.step(task, split, self.study.held_out, limit) for task in tasks}
        data = {task: step for task, step in found.items() if step}

        def on(chosen: dict[str, Ref[PrepareText]], naming: Naming | None) -> EvaluateText:
            return EvaluateText(
                label=self.label(self.plan[model].key.rsplit("-", 2)[0]),
                parents=EvaluationParents(model=model, backbone=self.download, data=chosen),
                context=self.context,
                seed=self.seed,
                answering=self.learner.read_from("evaluation"),
                naming=naming,
            )

        *as_good, naming = self.labels.namings(tuple(tasks), not self.type.writes_answers)
        at_hand = {task: step for task, step in data.items() if self.plan.is_at_hand(step)}
        if len(at_hand) == len(data):
            done = [step for x in as_good if self.plan.store.is_finished((step := on(data, x)).id)]
            return self.plan.add(done[0] if done else on(data, naming))
        # The model may have been scored while more of the data was still there.
        done = []
        for name, record in self.plan.finished(EvaluateText.kind).items():
            if record["parents"]["model"] != model:
                continue
            chosen = {task: x for task, x in data.items() if record["parents"].get(f"data {task}") == x}
            then = self.plan.store.step(Ref[EvaluateText](name)).naming
            # A predictor takes the names of its labels from the last evaluation.
            fits = not is_last or (then or Naming()).rename == self.labels.rename
            if fits and chosen.keys() >= at_hand.keys() and self.plan.store.is_whole((step := on(chosen, then)).id):
                done.append(step)
        best = max(done, key=lambda x: (len(x.parents.data), x.naming == naming), default=on(at_hand, naming))
        return self.plan.add(best)
