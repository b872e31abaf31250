"""Trains one set of LoRA adapters (peft) in place of a pretrained backbone's weights."""

import warnings
from pathlib import Path
from typing import Any

from safetensors.torch import save_file

from cl_core.config.text import Peft
from cl_core.store.frozen import leave_unstored


def add_lora(model: Any, settings: Peft) -> None:
    """Freeze `model`, and put an adapter on each linear layer of its blocks. Checkpoints then hold only those."""
    import peft

    assert settings.peft_rank
    config = peft.LoraConfig(
        task_type="SEQ_2_SEQ_LM" if getattr(model.config, "is_encoder_decoder", False) else "CAUSAL_LM",
        r=settings.peft_rank,
        lora_alpha=settings.peft_scale * settings.peft_rank,
        lora_dropout=settings.peft_dropout,
        target_modules="all-linear",
    )
    # GPT-2 stores its matrices transposed, which peft detects and then warns of.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="fan_in_fan_out")
        peft.inject_adapter_in_model(config, model)
    for parameter in model.parameters():
        # peft gives an adapter the type of the matrix below it.
        parameter.data = parameter.data.float() if parameter.requires_grad else parameter.data
    for module in model.modules():
        if any(not parameter.requires_grad for parameter in module.parameters(recurse=False)):
            leave_unstored(module)


def is_as_added(model: Any) -> bool:
    """No adapter is merged, switched off or rescaled, of which peft's files could not tell."""
    from peft.tuners.tuners_utils import BaseTunerLayer

    config = model.peft_config["default"]
    layers = (x for x in model.modules() if isinstance(x, BaseTunerLayer))
    usual = {"default": config.lora_alpha / config.r}
    return not any(x.merged or x.disable_adapters or x.scaling != usual for x in layers)


def merge_lora(model: Any) -> None:
    """Add each adapter to the layer below it, and leave a model without any."""
    from peft.tuners.tuners_utils import BaseTunerLayer

    for name, layer in [x for x in model.named_modules() if isinstance(x[1], BaseTunerLayer)]:
        if layer.disable_adapters:
            layer.unmerge()
        elif not layer.merged:
            layer.merge()
        model.set_submodule(name, layer.get_base_layer())
    del model.peft_config


def save_lora(model: Any, backbone: dict[str, str], folder: Path) -> None:
    """In peft's own layout. `backbone` has the id or folder of the model below, and any commit."""
    import peft

    config = model.peft_config["default"]
    config.base_model_name_or_path, config.revision = backbone["id"], backbone.get("commit")
    config.inference_mode = True
    config.save_pretrained(folder)
    tensors = peft.get_peft_model_state_dict(model, save_embedding_layers=False)
    save_file({f"base_model.model.{name}": x for name, x in tensors.items()}, folder / "adapter_model.safetensors")
