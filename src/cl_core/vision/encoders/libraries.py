"""Encoders from torchvision, timm and transformers."""

import inspect
import re
from pathlib import Path
from typing import Any

import torch
import torchvision
from torch import Tensor, nn

from cl_core.errors import UserError, unknown
from cl_core.vision.encoders.published import check_torchvision_name, of_timm

PRETRAINED_WEIGHTS = "model.safetensors"


def torchvision_encoder(name: str, pretrained: Path | None) -> nn.Module:
    check_torchvision_name(name)
    model: nn.Module = torchvision.models.get_model(name)
    if pretrained:
        # DenseNet's weights were published when a layer could be called norm.1.
        state = torch.load(pretrained, weights_only=True)
        model.load_state_dict(
            {re.sub(r"(denselayer\d+\.[a-z]+)\.([12]\.)", r"\1\2", key): x for key, x in state.items()}
        )
    last = [path for path, module in model.named_modules() if isinstance(module, nn.Linear)]
    if not last or hasattr(model, "aux_logits"):
        raise UserError(f"torchvision's {name} does not end in one linear layer. Choose another encoder.")
    model.set_submodule(last[-1], nn.Identity())
    return model


def timm_encoder(name: str, pretrained: Path | None, side: int | None) -> nn.Module:
    import timm

    if not timm.is_model(name):
        raise UserError(unknown("timm model", name, timm.list_models()))
    overlay = {"file": str(pretrained / PRETRAINED_WEIGHTS)} if pretrained else None
    size: dict[str, Any] = {"img_size": side} if side and of_timm(name).has_one_size else {}
    return timm.create_model(name, pretrained=bool(pretrained), pretrained_cfg_overlay=overlay, num_classes=0, **size)


class TransformersEncoder(nn.Module):
    """The model's pooled output, or else its class token, or else its mean over positions."""

    def __init__(self, architecture: dict[str, Any], pretrained: Path | None, reads_bgr: bool = False) -> None:
        super().__init__()
        self.model, self.reads_bgr = _transformers_model(architecture, pretrained), reads_bgr
        takes = inspect.signature(self.model.forward).parameters
        self.options = {"interpolate_pos_encoding": True} if "interpolate_pos_encoding" in takes else {}
        self.has_class_token = any(name.endswith("cls_token") for name, _ in self.model.named_parameters())

    def forward(self, images: Tensor) -> Tensor:
        output = self.model(pixel_values=images.flip(1) if self.reads_bgr else images, **self.options)
        if (pooled := getattr(output, "pooler_output", None)) is not None:
            return pooled.flatten(1)
        states = output.last_hidden_state
        if states.ndim == 4:
            return states.mean(dim=(2, 3))
        return states[:, 0] if self.has_class_token else states.mean(dim=1)


def _transformers_model(architecture: dict[str, Any], pretrained: Path | None) -> Any:
    import transformers

    transformers.logging.disable_progress_bar()
    try:
        config = transformers.AutoConfig.for_model(**architecture)
        config = getattr(config, "vision_config", config)
        kind = transformers.MODEL_MAPPING[type(config)]
    except (KeyError, ValueError, TypeError) as error:
        raise UserError(f"transformers cannot build this encoder ({error!s:.200}). Check `encoder`.") from None
    if kind.main_input_name != "pixel_values":
        raise UserError(f"{config.model_type} is not an image encoder. Check `encoder`.")
    if config.model_type == "vit_mae":
        # It would hide three patches in four, at random.
        config.mask_ratio = 0.0
    # The pooler of these is a further layer, which a classifier's checkpoint lacks.
    options = {"add_pooling_layer": False} if config.model_type in ("vit", "deit") else {}
    if not pretrained:
        return kind(config, **options)
    # It would list the weights of the classifier that is dropped.
    transformers.logging.set_verbosity_error()
    options |= {"local_files_only": True, "trust_remote_code": False, "output_loading_info": True}
    model, found = kind.from_pretrained(pretrained, config=config, dtype=torch.float32, **options)
    if missing := sorted(found["missing_keys"]):
        raise UserError(f"{pretrained} lacks weights such as {missing[0]}, which would be random. Check `encoder`.")
    return model
