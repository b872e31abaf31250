"""Writes a text model as a folder that plain transformers, or peft, loads."""

from importlib.resources import files
from pathlib import Path

from cl_core.errors import UserError
from cl_core.files import write_json, write_text
from cl_core.store.frozen import changed_weights
from cl_core.store.tensors import save_tensors
from cl_core.text.method import TextMethod
from cl_core.text.methods.nearest_embedding import NearestEmbedding
from cl_core.text.model.compact import widen
from cl_core.text.model.low_rank import is_as_added, merge_lora, save_lora
from cl_core.use.predictor import EXPORT_FORMAT


def export_text(
    method: TextMethod, backbone: Path | None, sharpness: float, rename: dict[str, str], folder: Path
) -> None:
    lm, template = method.lm, method.lm.template
    if isinstance(method, NearestEmbedding):
        return _export_labeller(method, sharpness, folder)
    has_own_backbone = bool(changed_weights(lm))
    widen(lm.model)
    method.fold_into_backbone()
    is_usual = type(method).answer is TextMethod.answer and type(method).readied is TextMethod.readied
    if not is_usual or any(module._forward_hooks for module in lm.modules()):
        raise UserError(
            f"{type(method).__name__} chooses among modules for each input, which neither transformers nor peft can "
            "do. Use `predict`, or the Python API."
        )
    if hasattr(lm.model, "peft_config") and (has_own_backbone or not is_as_added(lm.model)):
        merge_lora(lm.model)
    if hasattr(lm.model, "peft_config"):
        save_lora(lm.model, lm.revision or {"id": str(backbone)}, folder)
    else:
        lm.model.save_pretrained(folder)
    template.tokenizer.save(folder)
    tasks = {
        task: {
            "prompt": template.prompt_text(task),
            "prompt_ids": template.prompt(task),
            "max_input_tokens": template.input_room(task, shape.answer_room),
            "max_new_tokens": shape.answer_room,
        }
        for task, shape in method.tasks.items()
    }
    prompts = {
        "format": EXPORT_FORMAT,
        "input_prefix": template.gap,
        "question": template.separator,
        "question_ids": template.question,
        "is_encoder_decoder": lm.is_encoder_decoder,
        "end_id": template.end,
        "max_input_words": template.settings.max_input_words,
        "max_tokens": template.max_tokens,
        "tasks": tasks,
        "rename": rename,
    }
    write_json(folder / "prompts.json", prompts)
    write_text(folder / "README.md", files("cl_core.text.tools").joinpath("text_export.md").read_text(encoding="utf-8"))


def _export_labeller(method: NearestEmbedding, sharpness: float, folder: Path) -> None:
    template, (weight, bias) = method.lm.template, method.layer
    encoding = method.lm.save(folder)
    tensors = {"projection": method.projection, "weight": sharpness * weight, "bias": sharpness * bias}
    save_tensors(folder / "classifier.safetensors", tensors)
    limits = {"max_input_words": template.settings.max_input_words, "max_tokens": template.max_tokens}
    write_json(folder / "labels.json", {"format": EXPORT_FORMAT, "labels": list(method.labels)} | limits | encoding)
    write_text(
        folder / "README.md", files("cl_core.text.tools").joinpath("label_export.md").read_text(encoding="utf-8")
    )
