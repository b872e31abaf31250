"""A Hugging Face causal language model, with the few operations that methods need."""

from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional as F

from cl_core.config.text import SCRATCH, Backbone
from cl_core.errors import UserError
from cl_core.runtime.models import downloaded_revision
from cl_core.runtime.precision import autocast
from cl_core.text.batch import Batch, Span
from cl_core.text.sequences import Template
from cl_core.text.tokenizer import VOCABULARY_SIZE, BuiltInTokenizer, PretrainedTokenizer, Tokenizer

# These are known to obey position ids and a 4-D mask, which packing needs. Other models get padded rows.
PACKABLE = ("gpt2", "llama")


class LanguageModel(nn.Module):
    def __init__(self, settings: Backbone, folder: Path | None) -> None:
        super().__init__()
        self.is_pretrained = settings.backbone != SCRATCH
        self.model: Any
        self.model, tokenizer = _pretrained(folder) if folder else _from_scratch(settings)
        self.revision = downloaded_revision(folder) if folder else None
        limit = getattr(self.model.config, "max_position_embeddings", settings.max_tokens)
        self.template = Template(tokenizer, settings, min(settings.max_tokens, limit))
        self.width: int = self.model.get_input_embeddings().embedding_dim
        self.packs = self.model.config.model_type in PACKABLE
        self.bf16 = False
        """Set while training in mixed precision."""
        self.owners = torch.zeros(1, 1, dtype=torch.long)
        """During a forward pass, the example behind each slot. Adapters that differ by example read it."""

    @property
    def device(self) -> str:
        return str(self.model.device)

    def embed(self, tokens: Tensor) -> Tensor:
        return self.model.get_input_embeddings()(tokens)

    def logits(self, states: Tensor) -> Tensor:
        with autocast(states, self.bf16):
            return self.model.get_output_embeddings()(states).float()

    def states(
        self, batch: Batch, shift: Tensor | None = None, start: Tensor | None = None, body: Any = None
    ) -> Tensor:
        """Last-layer states, one per position.

        An example's row of `shift` is added to all its input embeddings, and its row of `start` replaces the first.
        `body` is another network of this architecture to run instead.
        """
        embedded = (body or self.model).get_input_embeddings()(batch.tokens)
        if start is not None:
            embedded = torch.where((batch.position == 0)[:, None], start[batch.example], embedded)
        if shift is not None:
            embedded = embedded + shift[batch.example]
        slots, rows, width = batch.packed if self.packs else batch.padded

        def grid(values: Tensor, fill: int = 0) -> Tensor:
            empty = values.new_full((rows * width, *values.shape[1:]), fill)
            return empty.index_copy(0, slots, values).unflatten(0, (rows, width))

        self.owners = grid(batch.example, -1)
        layout = {}
        if self.packs:
            sees = (self.owners[:, :, None] == self.owners[:, None, :]).tril()
            mask = embedded.new_zeros(sees.shape).masked_fill(~sees, torch.finfo(embedded.dtype).min)
            layout = {"position_ids": grid(batch.position), "attention_mask": mask[:, None]}
        with autocast(embedded, self.bf16):
            output = (body or self.model.base_model)(inputs_embeds=grid(embedded), use_cache=False, **layout)
        return output.last_hidden_state.flatten(0, 1).index_select(0, slots).float()

    def cross_entropy(self, states: Tensor, batch: Batch, span: Span) -> Tensor:
        """Per position. Logits are made only inside `span`, and the rest is zero."""
        positions = batch.predicting(span)
        logits = self.logits(states.index_select(0, positions))
        losses = F.cross_entropy(logits, batch.tokens[positions + 1], reduction="none")
        return losses.new_zeros(len(states)).index_copy(0, positions, losses)

    def mean_loss(self, batch: Batch, span: Span) -> Tensor:
        return batch.mean(self.cross_entropy(self.states(batch), batch, span), span)


def _from_scratch(settings: Backbone) -> tuple[Any, Tokenizer]:
    tokenizer = BuiltInTokenizer()
    config = transformers.GPT2Config(
        vocab_size=VOCABULARY_SIZE,
        n_positions=settings.max_tokens,
        n_embd=settings.width,
        n_layer=settings.layers,
        n_head=settings.heads,
        embd_pdrop=settings.dropout,
        resid_pdrop=settings.dropout,
        # Attention dropout would rule out the CPU's fused attention kernel.
        attn_pdrop=0.0,
        activation_function="gelu_pytorch_tanh",
        bos_token_id=tokenizer.start,
        eos_token_id=tokenizer.end,
        # Adam drags the output rows of all unseen tokens the same way. Tied, they would be useless as later inputs.
        tie_word_embeddings=False,
    )
    return transformers.GPT2LMHeadModel(config), tokenizer


def _pretrained(folder: Path) -> tuple[Any, Tokenizer]:
    transformers.logging.disable_progress_bar()
    try:
        config = transformers.AutoConfig.from_pretrained(folder, local_files_only=True)
        if getattr(config, "activation_function", None) == "gelu_new":
            # The same function, in one kernel.
            config.activation_function = "gelu_pytorch_tanh"
        model = transformers.AutoModelForCausalLM.from_pretrained(
            folder, config=config, dtype=torch.float32, local_files_only=True, use_safetensors=True
        )
    except (OSError, ValueError) as error:
        raise UserError(
            f"{folder} does not load as a causal language model ({error!s:.200}). Check `backbone`."
        ) from None
    return model, PretrainedTokenizer(folder)
