"""Tokenizers. The built-in one is fixed: it has seen no task, so it cannot favour any or leak a later one."""

from collections import Counter
from collections.abc import Sequence
from datetime import date
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Protocol

import tokenizers
from tokenizers import decoders, models, pre_tokenizers

from cl_core.data.models import load_tokenizer
from cl_core.errors import UserError

VOCABULARY_SIZE = 2048
CAPITALISED_WORDS = 80
TEMPLATE_DATE = date(2025, 1, 1)


class Tokenizer(Protocol):
    start: int
    end: int
    unknown: int | None = None
    """The token that stands for what it cannot read."""

    def encode(self, texts: Sequence[str]) -> list[list[int]]: ...

    def encode_template(self, text: str) -> list[int]:
        """Here, unlike in users' data, the name of a special token stands for that token."""

    def decode(self, tokens: Sequence[int]) -> str: ...

    def chat(self, messages: list[dict[str, str]]) -> str:
        raise UserError("only a pretrained tokenizer has a chat template. Set `chat: false`.")

    def is_special(self, token: int) -> bool:
        return token == self.end

    def save(self, folder: Path) -> None: ...


class BuiltInTokenizer(Tokenizer):
    """Cuts text into as few pieces as it can. Every byte is a piece, so any text comes back unchanged."""

    start = end = VOCABULARY_SIZE - 1

    def __init__(self) -> None:
        self._tokenizer = tokenizers.Tokenizer(models.Unigram([(piece, -1.0) for piece in _pieces()], None, False))
        self._tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
        self._tokenizer.decoder = decoders.ByteLevel()

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        return [self._tokenizer.encode(text).ids for text in texts]

    def encode_template(self, text: str) -> list[int]:
        return self.encode([text])[0]

    def decode(self, tokens: Sequence[int]) -> str:
        return str(self._tokenizer.decode(list(tokens)))

    def save(self, folder: Path) -> None:
        from transformers import PreTrainedTokenizerFast

        # The end token takes the one id that the pieces leave free.
        own = tokenizers.Tokenizer.from_str(self._tokenizer.to_str())
        PreTrainedTokenizerFast(tokenizer_object=own, bos_token="<|end|>", eos_token="<|end|>").save_pretrained(folder)


@cache
def _pieces() -> list[str]:
    """Bytes, the common English words of words.txt, and the runs of letters that are most frequent in those."""
    words = files("cl_core.text.model").joinpath("words.txt").read_text(encoding="utf-8").split()
    runs = Counter(
        spaced[start : start + length]
        for spaced in (f" {word}" for word in words)
        for length in (2, 3, 4)
        for start in range(len(spaced) - length + 1)
    )
    texts = [
        "\nAnswer:",
        *(f" {word}" for word in words),
        *(f" {word.capitalize()}" for word in words[:CAPITALISED_WORDS]),
        *(f" {sign}" for sign in "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.,?!:;'\"(-=$"),
        *("='", "';", "')", '="', '",', '")', "],", "'s"),
        *sorted(runs, key=lambda run: (-runs[run] * (len(run) - 1), run)),
    ]
    as_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    pieces = [*sorted(as_bytes.alphabet()), *(as_bytes.pre_tokenize_str(text)[0][0] for text in texts)]
    return list(dict.fromkeys(pieces))[: VOCABULARY_SIZE - 1]


class PretrainedTokenizer(Tokenizer):
    def __init__(self, folder: Path, of_encoder: bool = False) -> None:
        own = self._tokenizer = load_tokenizer(folder)
        start, end = (own.cls_token_id, own.sep_token_id) if of_encoder else (own.bos_token_id, own.eos_token_id)
        if end is None:
            wanted = "a sentence encoder of BERT's kind" if of_encoder else "a causal language model"
            raise UserError(f"the tokenizer in {folder} has no end token. Choose {wanted}.")
        self.start, self.end, self.unknown = end if start is None else start, end, own.unk_token_id

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        if not texts:
            return []
        # A user's "<|endoftext|>" is text like any other.
        encoded = self._tokenizer(list(texts), add_special_tokens=False, split_special_tokens=True, verbose=False)
        return list(encoded["input_ids"])

    def encode_template(self, text: str) -> list[int]:
        return list(self._tokenizer(text, add_special_tokens=False, split_special_tokens=False)["input_ids"])

    def chat(self, messages: list[dict[str, str]]) -> str:
        if not self._tokenizer.chat_template:
            raise UserError("this backbone has no chat template. Choose a chat model, or set `chat: false`.")
        try:
            # Some templates print today's date, which must not change a result.
            return str(
                self._tokenizer.apply_chat_template(messages, tokenize=False, strftime_now=TEMPLATE_DATE.strftime)
            )
        except Exception as error:  # A template may raise anything.
            raise UserError(f"the chat template refuses these turns ({error!s:.200}). Check `system_prompt`.") from None

    def is_special(self, token: int) -> bool:
        return token in self._tokenizer.added_tokens_decoder and bool(self.decode([token]).strip())

    def special_in(self, text: str) -> list[int]:
        return sorted(set(self.encode_template(text)) - set(self.encode([text])[0]))

    def decode(self, tokens: Sequence[int]) -> str:
        return str(self._tokenizer.decode(list(tokens), clean_up_tokenization_spaces=False))

    def save(self, folder: Path) -> None:
        self._tokenizer.save_pretrained(folder)
