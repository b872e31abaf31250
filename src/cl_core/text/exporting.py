"""Writes a text model as a folder that plain transformers, or peft, loads."""

from importlib.resources import files
from pathlib import Path

from safetensors.torch import save_file

from cl_core.files import write_json, write_text
from cl_core.text.language_model import LanguageModel
from cl_core.train.lora.adapters import FIRST, Lora
from cl_core.use.predictor import EXPORT_FORMAT


def export_language_model(
    lm: LanguageModel,
    answer_rooms: dict[str, int],
    backbone: dict[str, str] | None,
    rename: dict[str, str],
    folder: Path,
) -> None:
    """Adapters are written apart only if `backbone` names the model below them as it is."""
    template = lm.template
    if backbone and Lora(lm.model).is_as_added:
        _save_adapter(lm, backbone, folder)
    else:
        Lora(lm.model).remove()
        lm.model.save_pretrained(folder)
    template.tokenizer.save(folder)
    tasks = {
        task: {
            "prompt": template.prompt_text(task),
            "prompt_ids": template.prompt(task),
            "max_input_tokens": template.input_room(task, room),
            "max_new_tokens": room,
        }
        for task, room in answer_rooms.items()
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
    write_text(folder / "README.md", files("cl_core.text").joinpath("text_export.md").read_text(encoding="utf-8"))


def _save_adapter(lm: LanguageModel, backbone: dict[str, str], folder: Path) -> None:
    """In peft's own layout."""
    import peft

    config = lm.model.peft_config[FIRST]
    config.base_model_name_or_path, config.revision = backbone["id"], backbone.get("commit")
    config.task_type, config.inference_mode = "SEQ_2_SEQ_LM" if lm.is_encoder_decoder else "CAUSAL_LM", True
    config.save_pretrained(folder)
    tensors = peft.get_peft_model_state_dict(lm.model, save_embedding_layers=False)
    save_file({f"base_model.model.{name}": x for name, x in tensors.items()}, folder / "adapter_model.safetensors")
