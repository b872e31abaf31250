"""Builds a step's method, and gives it the state that a finished step stored."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from cl_core.config.parts import PartSetting
from cl_core.errors import UserError
from cl_core.files import read_json
from cl_core.jobs.job import Job
from cl_core.jobs.streams import stream_seed
from cl_core.store.frozen import note_sources, share_unstored
from cl_core.store.steps import MEMORY, Ref
from cl_core.store.store import Store
from cl_core.store.tensors import load_weights
from cl_core.text.batching.buffer import Buffer
from cl_core.text.kinds import ModelStep, TrainTask
from cl_core.text.method import TaskShape, TextMethod
from cl_core.text.sharding import shard
from cl_core.text.text_model import TextModel
from cl_core.train.attributes import restore_attributes
from cl_core.train.lora.adapters import Lora
from cl_core.train.seeding import as_first_built

ModelJob = Job[ModelStep[Any], Any]


def build_method(
    step: TrainTask, backbone: Path | None, answering: Mapping[str, Any] | None = None, with_weights: bool = True
) -> TextMethod:
    """`answering` holds the method's settings that only evaluation reads."""
    learner = step.learner.model_copy(update={"options": {**step.learner.options, **(answering or {})}})
    with as_first_built(learner, stream_seed(step.seed, "weights")):
        lm = _language_model(step, backbone, with_weights)
        if learner.code and backbone and with_weights:
            note_sources(lm)
        method: TextMethod = learner.build(lm, replace(step, learner=learner).settings)
    if step.buffer:
        method.buffer = Buffer(step.buffer, method.memory)
    return method


def _language_model(step: TrainTask, backbone: Path | None, with_weights: bool) -> TextModel:
    lm: TextModel = step.backbone_in(backbone).build(with_weights)
    if lm.is_encoder_decoder and not step.context.takes_encoder_decoder:
        raise UserError(
            f"{backbone} is an encoder-decoder model, and this method needs a decoder-only one. Set `backbone` to "
            "that, or choose among finetune, multi, ewc, si, er, a_gem, inscl, o_lora and zero_shot."
        )
    if step.peft or step.backbone.frozen_base != "stored":
        lm.freeze_for_good()
    if (peft := step.peft) and peft.peft_rank:
        Lora(lm.model).add(
            rank=peft.peft_rank, scale=peft.peft_scale, dropout=peft.peft_dropout, layers=peft.peft_layers
        )
    return lm


def new_method(job: ModelJob, step: TrainTask, answering: Mapping[str, Any] | None = None) -> TextMethod:
    folder = job.step.context.backbone
    method = build_method(step, Path(folder) if folder else None, answering)
    method.lm.graph_job = (lambda: job) if job.uses_graphs and job.are_recordable(step.parts) else None
    return for_job(job, method)


def for_job(job: ModelJob, method: TextMethod) -> TextMethod:
    """Apply the resources that save memory."""
    if job.resources.activation_checkpointing:
        method.lm.save_activation_memory()
    if job.resources.sharded and job.step.devices > 1:
        shard(method, method.lm)
    return method


def restore(method: TextMethod, store: Store, model: Ref[TrainTask], part: PartSetting | None = None) -> TextMethod:
    """Give a new method the state that `model` stored. `part` is the method's, if that step's was another."""
    step, facts = store.step(model), store.facts(model)
    if step.leaves_backbone_out and facts.get("backbone") != method.lm.revision:
        raise UserError(
            f"the adapters in {store.folder(model)} were trained on {facts.get('backbone')}, and the backbone is now "
            f"{method.lm.revision}. Put that commit's files in its folder, or redo the step."
        )
    method.lm.template.instructions = dict(facts.get("instructions", {}))
    method.memory.clear()
    method.memory.update(read_json(store.file(model, MEMORY)))
    for task, shape in facts["tasks"].items():
        method.tasks[task] = TaskShape(**shape)
        with as_first_built(part or step.learner, stream_seed(step.seed, task, "weights")):
            method.add_task(task)
    restore_attributes(method, facts.get("attributes", {}))
    load_weights(store.folder(model), method)
    return method


def frozen_method(
    job: ModelJob, model: Ref[TrainTask], answering: Mapping[str, Any] | None = None, twin: TextMethod | None = None
) -> TextMethod:
    """A parent's model, frozen. It shares with `twin` the pretrained weights that neither trains."""
    method = restore(new_method(job, job.store.step(model), answering), job.store, model)
    method.prepare_for_use()
    if twin:
        share_unstored(method, twin)
    return method.to(job.device).eval().requires_grad_(False)
