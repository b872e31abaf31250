"""The types of model that a text method can rest on. Each says what it is without importing torch."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any, ClassVar

from safetensors import SafetensorError, safe_open

from cl_core.config.code import import_object
from cl_core.config.text import CUTS, SCRATCH, Backbone, Frozen
from cl_core.files import read_note
from cl_core.text.model.sentence_folders import SentenceModel
from cl_core.text.model.sentences import library_template
from cl_core.text.model.sequences import SentenceTemplate, Template, template_for
from cl_core.text.model.tokenizer import BuiltInTokenizer, PretrainedTokenizer

SHAPE = frozenset({"layers", "width", "heads", "dropout"})
GPT2_PARAMETERS = {"distilgpt2": 82e6, "gpt2": 124e6, "gpt2-medium": 355e6, "gpt2-large": 774e6, "gpt2-xl": 1558e6}
TOKENS_PER_EXAMPLE = 45

tokenizer_in = cache(PretrainedTokenizer)


@cache
def _parameters_in(folder: str) -> int:
    total = 0
    for path in Path(folder).glob("*.safetensors"):
        with suppress(SafetensorError), safe_open(path, "numpy") as file:
            total += sum(math.prod(file.get_slice(name).get_shape()) for name in file.keys())  # noqa: SIM118
    return total


@dataclass(frozen=True)
class BackboneType:
    settings: Backbone
    folder: str | None = None
    sentence_model: SentenceModel | None = None

    unread: ClassVar[frozenset[str]]
    """The settings that only other types read."""
    writes_answers: ClassVar[bool] = True
    name_key: ClassVar[str] = "backbone"
    tokens_key: ClassVar[str] = "max_tokens"
    """The settings that choose it and limit its sequences, for messages."""
    familiar: ClassVar[tuple[str, ...]] = ("GPT2LMHeadModel", "LlamaForCausalLM")
    """Every method runs on these architectures, so planning need not import torch to try them."""

    @property
    def is_here(self) -> bool:
        return self.folder is not None and Path(self.folder, "config.json").is_file()

    @cached_property
    def config(self) -> dict[str, Any]:
        return read_note(Path(self.folder, "config.json")) if self.folder else {}

    @property
    def token_limit(self) -> int:
        own = self.config.get("max_position_embeddings") or self.config.get("n_positions")
        return min(self.settings.max_tokens, own or self.settings.max_tokens)

    def template(self) -> Template | None:
        """None until the model is downloaded."""
        raise NotImplementedError

    def build(self, with_weights: bool = True) -> Any:
        raise NotImplementedError

    def weight_bytes(self) -> float:
        if known := GPT2_PARAMETERS.get(self.settings.backbone.rpartition("/")[2]):
            return 4 * known
        return (
            sum(x.stat().st_size for x in Path(str(self.folder)).glob("*.safetensors")) or 4 * GPT2_PARAMETERS["gpt2"]
        )

    @property
    def parameters(self) -> float:
        """Until the model is downloaded, the size that its name gives, such as 7B."""
        if counted := _parameters_in(self.folder) if self.is_here else 0:
            return counted
        size = re.search(r"(?<![\d.x])(\d+(?:\.\d+)?)([bm])\b", self.settings.backbone.lower().replace("_", "-"))
        return float(size[1]) * {"b": 1e9, "m": 1e6}[size[2]] if size else self.weight_bytes() / 4

    def flop_per_example(self) -> float:
        return TOKENS_PER_EXAMPLE * self.weight_bytes() / 2


class Scratch(BackboneType):
    """A new GPT-2 with the built-in tokenizer."""

    unread = frozenset({"backbone_revision"})

    def template(self) -> Template:
        return Template(BuiltInTokenizer(), self.settings, self.settings.max_tokens)

    def build(self, with_weights: bool = True) -> Any:
        return import_object("cl_core.text.language_model.LanguageModel")(self.settings, None)

    def weight_bytes(self) -> float:
        shape = self.settings
        return 4 * shape.width * (12 * shape.layers * shape.width + 4096 + shape.max_tokens)


class Pretrained(BackboneType):
    """A language model of transformers, with a decoder alone or with an encoder too."""

    unread = SHAPE | frozenset(Frozen.model_fields)

    @property
    def is_encoder_decoder(self) -> bool:
        return bool(self.config.get("is_encoder_decoder"))

    def template(self) -> Template | None:
        if not self.is_here:
            return None
        return template_for(
            tokenizer_in(Path(str(self.folder))), self.settings, self.token_limit, self.is_encoder_decoder
        )

    def build(self, with_weights: bool = True) -> Any:
        name = "decoding.encoder_decoder.EncoderDecoder" if self.is_encoder_decoder else "language_model.LanguageModel"
        return import_object(f"cl_core.text.{name}")(self.settings, Path(str(self.folder)), with_weights)


class SentenceEncoder(BackboneType):
    """A frozen model that gives each text an embedding."""

    unread = frozenset(Backbone.model_fields.keys() - CUTS)
    writes_answers, name_key, tokens_key, familiar = False, "sentence_encoder", "sentence_tokens", ("BertModel",)

    def template(self) -> Template | None:
        if not self.is_here:
            return None
        folder = Path(str(self.folder))
        own = library_template(self.settings, folder, self.sentence_model)
        return own or SentenceTemplate(tokenizer_in(folder, True), self.settings, self.token_limit)

    def build(self, with_weights: bool = True) -> Any:
        kind = import_object("cl_core.text.embedding_model.EmbeddingModel")
        return kind(self.settings, Path(str(self.folder)), self.sentence_model)

    def flop_per_example(self) -> float:
        """For a dozen tokens in all-MiniLM-L6-v2."""
        return 2.5e8


def backbone_type(settings: Backbone, embeds: bool) -> type[BackboneType]:
    return SentenceEncoder if embeds else Scratch if settings.backbone == SCRATCH else Pretrained
