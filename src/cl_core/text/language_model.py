"""A Hugging Face causal language model, with the few operations that methods need."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional as F

from cl_core.config.text import SCRATCH, Backbone
from cl_core.ranks import passes
from cl_core.text.batch import Batch, Span
from cl_core.text.batching.fixed_batch import FixedBatch
from cl_core.text.model import vocabulary
from cl_core.text.model.architectures import Shaping, find_shaping, load_pretrained
from cl_core.text.model.compact import keep_only_matrices_in_bf16
from cl_core.text.model.sequences import template_for
from cl_core.text.model.tokenizer import VOCABULARY_SIZE, BuiltInTokenizer, PretrainedTokenizer, Tokenizer
from cl_core.text.text_model import TextModel
from cl_core.train.cuda_graphs.compiling import compilable
from cl_core.train.precision import autocast

# These are known to obey position ids and a 4-D mask, which packing needs. Other models get padded rows.
PACKABLE = ("gpt2", "llama")
# These take a 4-D mask in place of their own, which recorded steps and the static cache need.
MASKABLE = (*PACKABLE, "gpt_neox", "qwen2", "qwen3")
ROWS_IN_CENTRE = 2048


class LanguageModel(TextModel):
    """A Hugging Face language model, with the operations that text methods need.

    Its attribute `model` is the model from transformers. A *span* says which tokens a loss covers. `"all"` is every
    token but the first, `"content"` is every token after the prompt, and `"answer"` is the answer and the end token.
    """

    def __init__(self, settings: Backbone, folder: Path | None, with_weights: bool = True) -> None:
        super().__init__(folder)
        self.is_pretrained = settings.backbone != SCRATCH
        self.is_compact = settings.frozen_base == "shared_bf16"
        dtype = torch.bfloat16 if self.is_compact else torch.float32
        self.model, tokenizer = (
            (load_pretrained(folder, with_weights, dtype), PretrainedTokenizer(folder))
            if folder
            else _from_scratch(settings)
        )
        if self.is_compact:
            keep_only_matrices_in_bf16(self.model)
        self.shaping = find_shaping(self.model)
        limit = getattr(self.model.config.get_text_config(), "max_position_embeddings", None) or settings.max_tokens
        self.is_encoder_decoder = bool(getattr(self.model.config, "is_encoder_decoder", False))
        self.template = template_for(tokenizer, settings, min(settings.max_tokens, limit), self.is_encoder_decoder)
        self.width = self.model.get_input_embeddings().embedding_dim
        self.packs = self.model.config.model_type in PACKABLE
        self.decodes_with_cache: bool | None = (
            True if self.model.config.model_type in MASKABLE or self.is_encoder_decoder else None
        )
        """None until generation has tried the model's cache."""
        self.bf16 = False
        """Set while training in mixed precision."""
        self.owners = torch.zeros(1, 1, dtype=torch.long)
        """During a forward pass, the example behind each slot. Adapters that differ by example read it."""

    @property
    def takes_masks(self) -> bool:
        return self.model.config.model_type in MASKABLE and not getattr(self.model.config, "sliding_window", None)

    def save_activation_memory(self) -> None:
        self.model.activation_checkpointing_enable()

    def embed(self, tokens: Tensor) -> Tensor:
        layer = self.model.get_input_embeddings()
        if self._works_in_pieces and _is_plain(layer, nn.Embedding) and layer.padding_idx is None:
            return vocabulary.embedding(layer.weight, tokens)
        return layer(tokens)

    def logits(self, states: Tensor) -> Tensor:
        """Turn last hidden states into logits over the vocabulary."""
        head = self.model.get_output_embeddings()
        if not self._centres:
            with autocast(states, False):
                scale = self.shaping.input_scale
                return self.shaping.of(head(states if scale == 1 else states * scale).float())
        return self.relative_logits(states) + (states @ _centre(head.weight))[..., None]

    def relative_logits(self, states: Tensor) -> Tensor:
        """The logits less a constant for each position, which no softmax notices. They may be in bf16."""
        head = self.model.get_output_embeddings()
        if self._works_in_pieces and self._has_plain_head and head.bias is None and not self.is_compact:
            return vocabulary.logits(states, head.weight, _centre(head.weight) if self.bf16 else None)
        return _centred_logits(states, head.weight, head.bias) if self._centres else self.logits(states)

    def by_rows(self, losses: Callable[[Tensor, Tensor], Tensor], logits: Tensor, targets: Tensor) -> Tensor:
        """`losses(logits, targets)`, for a function that treats each row by itself."""
        return vocabulary.by_rows(losses, logits, targets) if self._works_in_pieces else losses(logits, targets)

    @property
    def _centres(self) -> bool:
        return self.bf16 and self._has_plain_head

    @property
    def _has_plain_head(self) -> bool:
        return _is_plain(self.model.get_output_embeddings(), nn.Linear) and self.shaping == Shaping()

    @property
    def _works_in_pieces(self) -> bool:
        """A recorded step cannot, since it must own all the memory that it writes to."""
        weight = self.model.get_input_embeddings().weight
        return weight.is_cpu and len(weight) >= vocabulary.FEWEST_TOKENS and self.graph_job is None

    def states(
        self, batch: Batch, shift: Tensor | None = None, start: Tensor | None = None, body: Any = None
    ) -> Tensor:
        """Return the last layer's hidden states, with one row for each entry of `batch.tokens`.

        `shift` and `start` have one row for each example. Its row of `shift` is added to all its input embeddings, and
        its row of `start` replaces its first embedding. `body` is another network of the same architecture, which is
        run in place of the model's own.
        """
        if not passes.is_divided(self.model, len(batch)) or (body and not passes.is_divided(body, len(batch))):
            return self._states(batch, shift, start, body)
        with passes.own_rows(self.model, len(batch)) as rows:
            shift, start = (None if x is None else passes.taken(x, rows) for x in (shift, start))
            own = self._states(batch.part(rows), shift, start, body, rows.start)
        return passes.joined(own, int(batch.lengths[: rows.start].sum()), len(batch.tokens))

    def _states(self, batch: Batch, shift: Tensor | None, start: Tensor | None, body: Any, first: int = 0) -> Tensor:
        """`first` is the place of the batch's first example in the batch that the method knows."""
        embedded = body.get_input_embeddings()(batch.tokens) if body else self.embed(batch.tokens)
        if start is not None:
            embedded = torch.where((batch.position == 0)[:, None], start[batch.example], embedded)
        if shift is not None:
            embedded = embedded + shift[batch.example]
        if isinstance(batch, FixedBatch):
            self.owners, at = batch.example.view(batch.grid.shape), batch.position[: batch.width]
            given = {"position_ids": at[None], "attention_mask": additive_mask((at[:, None] >= at)[None], embedded)}
            return self._last_states(embedded.unflatten(0, batch.grid.shape), given, body).float()
        slots, rows, width = batch.packed if self.packs else batch.padded

        def grid(values: Tensor, fill: int = 0) -> Tensor:
            empty = values.new_full((rows * width, *values.shape[1:]), fill)
            return empty.index_copy(0, slots, values).unflatten(0, (rows, width))

        self.owners = grid(first + batch.example, -1)
        layout = {}
        if self.packs:
            sees = (self.owners[:, :, None] == self.owners[:, None, :]).tril()
            layout = {"position_ids": grid(batch.position), "attention_mask": additive_mask(sees, embedded)}
        return self._last_states(grid(embedded), layout, body).index_select(0, slots).float()

    def _last_states(self, embedded: Tensor, layout: dict[str, Tensor], body: Any) -> Tensor:
        with self.mixed_precision(embedded):
            output = (body or self.model.base_model)(inputs_embeds=embedded, use_cache=False, **layout)
        return output.last_hidden_state.flatten(0, 1)

    def mixed_precision(self, like: Tensor) -> torch.autocast:
        # Its copies of gathered weights would add up to a whole model.
        return autocast(like, self.bf16, keeps_copies=False if self.is_sharded else None)

    def cross_entropy(self, states: Tensor, batch: Batch, span: Span) -> Tensor:
        """Return the cross-entropy of the next token at every position. It is zero outside `span`."""

        def of_rows(states: Tensor, targets: Tensor) -> Tensor:
            return self.by_rows(token_losses, self.relative_logits(states), targets)

        positions = batch.predicting(span)
        chosen = states.index_select(0, positions), batch.tokens.roll(-1)[positions]
        return batch.spread(passes.in_shares(self.model, of_rows, *chosen), positions, span)

    def mean_loss(self, batch: Batch, span: Span) -> Tensor:
        """Run the model on `batch`, and return the mean cross-entropy over the tokens in `span`."""
        batch = batch.fixed()
        return batch.mean(self.cross_entropy(self.states(batch), batch, span), span)


def _is_plain(layer: nn.Module, kind: type[nn.Module]) -> bool:
    """Whether its weights say all that it does."""
    is_wrapped = layer._forward_hooks or layer._forward_pre_hooks or "forward" in vars(layer)
    return type(layer) is kind and not is_wrapped


def additive_mask(sees: Tensor, like: Tensor) -> Tensor:
    """From rows x queries x keys, as transformers takes it."""
    return like.new_zeros(sees.shape).masked_fill(~sees, torch.finfo(like.dtype).min)[:, None]


@compilable(dynamic=True)
def token_losses(logits: Tensor, targets: Tensor) -> Tensor:
    return F.cross_entropy(logits.float(), targets, reduction="none")


def _centre(weight: Tensor) -> Tensor:
    """Any row near the mean serves, and reading all of them would take a tenth of a CPU's step."""
    return weight.detach()[:: max(1, len(weight) // ROWS_IN_CENTRE)].mean(dim=0)


@compilable(dynamic=True)
def _centred_logits(states: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """GPT-2's logits lie near -91, where bf16 has steps of 0.5. Without the mean row they lie near zero."""
    # Tensor cores need a multiple of 64 rows to run at full speed.
    size, padding = len(weight), -len(weight) % 64
    centred = F.pad((weight - _centre(weight)).bfloat16(), (0, 0, 0, padding))
    logits = F.linear(states.bfloat16(), centred)[..., :size]
    return logits if bias is None else logits + bias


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
