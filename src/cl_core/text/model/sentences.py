"""Inputs as a sentence encoder reads them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from cl_core.config.text import Backbone
from cl_core.errors import UserError
from cl_core.text.model.sentence_folders import SentenceModel, has_modules
from cl_core.text.model.sequences import Encoded, SentenceTemplate, cut_words
from cl_core.text.model.tokenizer import PretrainedTokenizer


@dataclass(frozen=True)
class Sentence(Encoded):
    text: str = ""
    """Without the prompt."""


class LibraryTemplate(SentenceTemplate):
    """sentence-transformers takes texts, and cuts their ends itself. The tokens tell what the cuts leave."""

    def __init__(self, settings: Backbone, folder: Path, model: SentenceModel) -> None:
        super().__init__(_tokenizer(folder), settings, model.tokens_in(folder, settings.max_tokens))
        self.own_prompt = model.prompt_in(folder)

    def prompt_text(self, task: str) -> str:
        return self.own_prompt.rstrip()

    def questions(self, task: str, inputs: Sequence[str], answer_room: int) -> list[Encoded]:
        settings, room = self.settings, self.input_room(task, 0)

        def kept(text: str, item: Encoded) -> str:
            if settings.cut_input != "end" and item.cut and item.input_end - item.prompt_end == room:
                return self.tokenizer.decode(item.tokens[item.prompt_end : item.input_end])
            return cut_words(text, settings.max_input_words, settings.cut_input)

        items = zip(inputs, super().questions(task, inputs, answer_room), strict=True)
        return [Sentence(**vars(item), text=kept(text, item)) for text, item in items]


def library_template(settings: Backbone, folder: Path, model: SentenceModel | None) -> LibraryTemplate | None:
    """None for an encoder that transformers runs by itself."""
    return LibraryTemplate(settings, folder, model) if model and (has_modules(folder) or model.prompt) else None


@cache
def _tokenizer(folder: Path) -> PretrainedTokenizer:
    try:
        return PretrainedTokenizer(folder, of_encoder=True)
    except UserError:
        # Encoders that were made from T5 or a decoder have no marks of BERT's kind.
        return PretrainedTokenizer(folder)
