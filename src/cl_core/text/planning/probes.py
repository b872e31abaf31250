"""Plans the probes of a text study."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from cl_core.config.resolve import Method
from cl_core.config.schema import PERPLEXITY, Split, Study, Task
from cl_core.config.text import CUTS, INTENT_QUESTION, SCRATCH, Backbone
from cl_core.data.findings import Findings
from cl_core.data.overlap import Used
from cl_core.errors import ConfigError, KeyPath, UserError
from cl_core.metrics.identity import is_users_metric, metric_code
from cl_core.metrics.text import metric_name
from cl_core.plan.summaries import needs_task_id
from cl_core.store.steps import Ref
from cl_core.text.data.overlap import ACROSS_FILES, items_of
from cl_core.text.kinds import HarnessTask, PrepareText, ProbeContext, ProbeParents, ProbeText
from cl_core.text.model.backbones import SHAPE, BackboneType
from cl_core.text.planning.harness import check_name, harness_task
from cl_core.text.planning.tasks import TextTasks, blamed_on_task


@dataclass(frozen=True)
class Probe:
    name: str
    task: Task
    split: Split
    findings: Findings
    data: Ref[PrepareText] | None = None
    harness: HarnessTask | None = None
    harness_file: str | None = None

    @property
    def is_prompted(self) -> bool:
        """Its items are laid out as the tasks' are."""
        return not self.harness and self.task.metric != PERPLEXITY

    def step(self, settings: Backbone, parents: ProbeParents, context: ProbeContext, seed: int) -> ProbeText:
        metric, is_start = self.task.metric, not parents.model
        is_default = self.harness and "metric" not in self.task.model_fields_set
        prompt = settings.task_prompts.get(self.name, self.task.instruction or settings.prompt)
        return ProbeText(
            label=self.name,
            parents=replace(parents, data=self.data),
            context=replace(context, harness_file=self.harness_file, metric=metric),
            seed=seed if is_start and settings.backbone == SCRATCH else 0,
            task=self.name,
            metric=None if is_default else metric_name(metric),
            metric_code=metric_code(metric) if not self.task.is_only_a_probe and is_users_metric(metric) else None,
            prompt=prompt.replace(INTENT_QUESTION, "").replace("{task}", self.name) if self.is_prompted else None,
            harness=self.harness,
            backbone=self._untouched(settings) if is_start else None,
        )

    def _untouched(self, settings: Backbone) -> Backbone:
        """Only what decides this probe's score, so that all methods share the step."""
        read = {"backbone", *["frozen_base"] * (settings.frozen_base == "shared_bf16")}
        if settings.backbone == SCRATCH:
            read |= SHAPE - {"dropout"} | {"max_tokens"}
        if self.is_prompted:
            read |= CUTS | {"chat", "system_prompt", "question", "max_tokens"}
        return Backbone(**settings.model_dump(include=read))


def read_probes(data: TextTasks, study: Study, learned: list[str], path: KeyPath) -> Iterator[Probe]:
    for at, name in enumerate(study.probes):
        if name in learned:
            raise ConfigError(
                (*path, "probes", at), f"{name} is learned, and a probe never is. Remove it from one list."
            )
        task, split, findings = data.read_probe(name, study.split, (*path, "probes", at))
        if split != study.split and not task.lm_eval:
            findings.caution("this probe has no validation data, so its scores are on test data")
        with blamed_on_task(name):
            if task.lm_eval:
                harness, file = harness_task(task)
                seen = (
                    x["settings"].get("harness", {}).get("name") for x in data.plan.finished(ProbeText.kind).values()
                )
                if harness.name and harness.name not in seen:
                    check_name(harness.name)
                yield Probe(name, task, split, findings, harness=harness, harness_file=file)
            elif step := data.step(name, split, split, task.limit):
                yield Probe(name, task, split, findings, step)
            else:
                raise UserError(
                    f"this probe has no {split} data. Give it a `{'test' if split == 'test' else 'valid'}` file."
                )


def check_overlap(probe: Probe, data: TextTasks, study: Study, learned: list[str]) -> None:
    """As for tasks, shipped data is compared only with the user's own."""
    if not probe.data:
        return
    tasks = [task for task in learned if data.is_own(task) or data.is_own(probe.name)]
    examples = {task: data.examples(task, "train", study.held_out) for task in tasks}
    # Perplexity is lowered by a text that was learned as an answer too.
    answers = {task: [replace(x, input=y) for x in own for y in x.targets] for task, own in examples.items()}
    used = {task: items_of(own + answers[task] * (not probe.is_prompted)) for task, own in examples.items()}
    with blamed_on_task(probe.name):
        items = items_of(data.examples(probe.name, probe.split, probe.split) if tasks else [])
        Used("train", used, ACROSS_FILES).check(items, "probe", probe.findings)


def obstacle(probe: Probe, method: Method, backbone: BackboneType) -> str | None:
    """Why the method cannot be scored on the probe."""
    if not backbone.writes_answers:
        return "has no language model"
    if method.parts["learner"].part.grows and needs_task_id(method):
        return "chooses its modules by the task, and a probe belongs to none"
    if backbone.config.get("is_encoder_decoder") and not probe.harness and probe.task.metric == PERPLEXITY:
        return "has an encoder-decoder model, which gives no likelihood to a bare text"
    return None
