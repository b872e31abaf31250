"""Loads a pretrained language model, and checks our way of running it against its own `forward`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor
from transformers.models.auto.modeling_auto import MODEL_FOR_MASKED_LM_MAPPING_NAMES

from cl_core.errors import UserError

CHOOSE = "Set `backbone` to a decoder-only model, such as GPT-2, Llama or Qwen."
ENCODER_DECODERS = ("t5", "mt5", "umt5")
PLAIN_LOGITS = ("gpt2", "llama")
"""These are known to return their output layer's values as they are."""


@dataclass(frozen=True)
class Shaping:
    """What a model's `forward` does around its output layer."""

    input_scale: float = 1.0
    scale: float = 1.0
    cap: float | None = None

    def of(self, logits: Tensor) -> Tensor:
        logits = logits if self.scale == 1 else logits * self.scale
        return logits if self.cap is None else self.cap * (logits / self.cap).tanh()


def load_pretrained(folder: Path, with_weights: bool = True, dtype: torch.dtype = torch.float32) -> Any:
    transformers.logging.disable_progress_bar()
    try:
        config = transformers.AutoConfig.from_pretrained(folder, local_files_only=True, trust_remote_code=False)
        _check_kind(folder, config)
        if getattr(config, "activation_function", None) == "gelu_new":
            # The same function, in one kernel.
            config.activation_function = "gelu_pytorch_tanh"
        is_t5 = config.model_type in ENCODER_DECODERS
        kind = transformers.AutoModelForSeq2SeqLM if is_t5 else transformers.AutoModelForCausalLM
        model, found = kind.from_pretrained(
            folder,
            config=config,
            trust_remote_code=False,
            dtype=dtype,
            device_map=None if with_weights else "meta",
            local_files_only=True,
            use_safetensors=True,
            output_loading_info=True,
            # On a GPU, transformers would otherwise fetch kernels from the Hub, and compute nodes have no network.
            use_kernels=False,
        )
    except UserError:
        raise
    except Exception as error:  # transformers, safetensors and each architecture raise their own.
        raise UserError(
            f"{folder} does not load as a causal language model ({error!s:.200}). Check `backbone`."
        ) from None
    if missing := sorted(found["missing_keys"]):
        raise UserError(
            f"{folder} lacks {len(missing)} weights of a {config.model_type} language model, such as {missing[0]}, "
            "which would be random. Set `backbone` to a whole causal language model."
        )
    return model


def _check_kind(folder: Path, config: Any) -> None:
    if getattr(config, "is_encoder_decoder", False) and config.model_type not in ENCODER_DECODERS:
        raise UserError(f"{folder} is an encoder-decoder model ({config.model_type}) outside T5's family. {CHOOSE}")
    if config.model_type in MODEL_FOR_MASKED_LM_MAPPING_NAMES and not getattr(config, "is_decoder", False):
        raise UserError(f"{folder} is a masked language model ({config.model_type}), which cannot generate. {CHOOSE}")


@torch.no_grad()
def find_shaping(model: Any) -> Shaping:
    """Measured on the model itself, since each architecture has its own names for these numbers."""
    if model.config.model_type in PLAIN_LOGITS or model.device.type == "meta":
        return Shaping()
    if model.config.model_type in ENCODER_DECODERS:
        return _shaping_of_decoder(model)
    head, tokens, seen = model.get_output_embeddings(), torch.arange(1, 5)[None], []

    def logit_for(value: float) -> float:
        def replace(module: Any, inputs: tuple[Tensor, ...], output: Tensor) -> Tensor:
            seen.append(inputs[0])
            return torch.full_like(output, value)

        with head.register_forward_hook(replace):
            return float(model(input_ids=tokens, use_cache=False).logits[0, 0, 0])

    try:
        embedded = model.get_input_embeddings()(tokens)
        states = model.base_model(inputs_embeds=embedded, use_cache=False).last_hidden_state
        scale, highest = _rounded(logit_for(2.0**-10) * 2**10), logit_for(1e7)
        cap = highest if highest < scale * 1e6 else None
        shaping = Shaping(_rounded(float(seen[0].norm() / states.norm())), scale, cap)
        own = model(input_ids=tokens, use_cache=False).logits
        # Another last token must leave the earlier positions alone.
        other = model(input_ids=tokens + (tokens == 4), use_cache=False).logits
        agrees = is_close(shaping.of(head(states * shaping.input_scale)), own) and is_close(other[:, :3], own[:, :3])
    except Exception:  # An architecture that is built otherwise may raise anything.
        agrees = False
    if not agrees:
        raise UserError(f"{model.config.model_type} is not supported: its logits cannot be reproduced. {CHOOSE}")
    return shaping


def _shaping_of_decoder(model: Any) -> Shaping:
    """The first T5 scales its last states down, and later ones do not."""
    tokens = torch.arange(1, 5)[None]
    output = model(input_ids=tokens, decoder_input_ids=tokens, use_cache=False)
    states = model.get_decoder()(
        input_ids=tokens, encoder_hidden_states=output.encoder_last_hidden_state, use_cache=False
    )
    return Shaping(
        _rounded(float(output.logits.norm() / model.get_output_embeddings()(states.last_hidden_state).norm()))
    )


def is_close(ours: Tensor, own: Tensor) -> bool:
    return ours.shape == own.shape and bool((ours - own).abs().max() <= 1e-3 * own.abs().max())


def _rounded(value: float) -> float:
    return 1.0 if abs(value - 1) < 1e-4 else value
