"""A rough estimate of the disk space that the steps still to run will take."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from cl_core.plan.model import Plan
from cl_core.runtime.retention import FINAL
from cl_core.runtime.steps import Step

GPT2_PARAMETERS = {"distilgpt2": 82e6, "gpt2": 124e6, "gpt2-medium": 355e6, "gpt2-large": 774e6, "gpt2-xl": 1558e6}
RESNET18_PARAMETERS = 11.2e6
SMALL_STEP_BYTES = 2e5
CHECKPOINTS_IN_FLIGHT = 16
"""Four running chains, each with two checkpoints and a saved optimiser."""


def bytes_needed(plan: Plan, pending: Iterable[Step]) -> float:
    finals = plan.final_models()
    copies = {
        part.class_path: part.copies
        for parts in (plan.catalog.parts_of("text")["learner"], plan.catalog.parts_of("vision")["objective"])
        for part in parts.values()
    }
    kept, passing = 0.0, []
    for step in pending:
        size = _bytes_of(step, copies)
        if step.kind == "train_task" and plan.config.keep_checkpoints == FINAL and step.id not in finals:
            passing.append(size)
        else:
            kept += size
    return kept + sum(sorted(passing)[-CHECKPOINTS_IN_FLIGHT:])


def _bytes_of(step: Step, copies: dict[str, int]) -> float:
    settings = step.settings
    if "peft" in settings:
        # For GPT-2, each unit of rank adds 0.12% of its weights.
        return 0.0012 * settings["peft"]["peft_rank"] * _backbone_bytes(settings["backbone"], step.context["backbone"])
    if step.kind == "reencode_prototypes" and "covariances" in settings:
        return step.context["covariance_bytes"]
    if step.kind == "train_task":
        return (
            _backbone_bytes(settings["backbone"], step.context.get("backbone")) * copies[settings["learner"]["class"]]
        )
    if step.kind == "train_encoder":
        return (
            4 * RESNET18_PARAMETERS * (settings["network"]["width"] / 64) ** 2 * copies[settings["objective"]["class"]]
        )
    if step.kind == "train_decoder":
        return 4 * 60 * settings["decoder"]["decoder_width"] ** 2
    if step.kind == "train_generator":
        return 4 * 65_000 * settings["generator"]["generator_width"]
    if step.kind == "prepare_images":
        return 3 * settings["size"] ** 2 * step.context["images"]
    return SMALL_STEP_BYTES


def _backbone_bytes(backbone: dict[str, Any], folder: str | None) -> float:
    if folder is None:
        return 4 * backbone["width"] * (12 * backbone["layers"] * backbone["width"] + 4096 + backbone["max_tokens"])
    if known := GPT2_PARAMETERS.get(backbone["backbone"].rpartition("/")[2]):
        return 4 * known
    return sum(file.stat().st_size for file in Path(folder).glob("*.safetensors")) or 4 * GPT2_PARAMETERS["gpt2"]
