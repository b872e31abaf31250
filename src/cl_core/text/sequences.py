"""Examples as tokens: start, prompt, input, question, answer, end."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, TypeVar

from cl_core.config.text import Backbone
from cl_core.errors import UserError
from cl_core.text.tokenizer import Tokenizer

Pair = tuple[str, str]
T = TypeVar("T")


@dataclass(frozen=True)
class Encoded:
    unwatched: ClassVar = True

    task: str
    tokens: list[int]
    prompt_end: int
    input_end: int
    answer_start: int
    replayed: bool = False
    cut: bool = False

    def input_only(self, end: int) -> "Encoded":
        """The prompt, the input and the end token: what a generator of inputs learns."""
        tokens = [*self.tokens[: self.input_end], end]
        return Encoded(self.task, tokens, self.prompt_end, self.input_end, len(tokens), self.replayed)


class Template:
    """The parts are tokenized apart, so a question has the same tokens in training as in testing."""

    def __init__(self, tokenizer: Tokenizer, settings: Backbone, max_tokens: int) -> None:
        self.tokenizer, self.settings, self.max_tokens = tokenizer, settings, max_tokens
        self.end = tokenizer.end
        self.question = tokenizer.encode_template(settings.question)

    def prompt(self, task: str) -> list[int]:
        tokens = self.tokenizer.encode_template(self.settings.prompt_of(task))
        if len(tokens) + len(self.question) > self.max_tokens // 2:
            raise UserError(f"the prompt of {task!r} fills over half of `max_tokens` ({self.max_tokens}). Raise it.")
        return [self.tokenizer.start, *tokens]

    def bare_prompt(self, task: str) -> Encoded:
        tokens = self.prompt(task)
        return Encoded(task, tokens, len(tokens), len(tokens), len(tokens))

    def encode(self, task: str, pairs: Sequence[Pair], replayed: bool = False) -> list[Encoded]:
        """Where a pair is too long, the input gives way first. It keeps at least a quarter of the room."""
        prompt = self.prompt(task)
        room = self.max_tokens - len(prompt) - len(self.question) - 1
        inputs = self._words([text for text, _ in pairs], self.settings.max_input_words, self.settings.cut_input)
        answers = self._words([text for _, text in pairs], self.settings.max_answer_words, "end")
        encoded = []
        for (whole_input, input_cut), (whole_answer, answer_cut) in zip(inputs, answers, strict=True):
            answer = whole_answer[: room - min(len(whole_input), room // 4)]
            head = prompt + _cut(whole_input, room - len(answer), self.settings.cut_input)
            tokens = [*head, *self.question, *answer, self.end]
            cut = input_cut or answer_cut or len(whole_input) + len(whole_answer) > room
            encoded.append(Encoded(task, tokens, len(prompt), len(head), len(head) + len(self.question), replayed, cut))
        return encoded

    def questions(self, task: str, inputs: Sequence[str], answer_room: int) -> list[Encoded]:
        """Sequences that end where the answer begins. They do not depend on any reference."""
        prompt, room = self.prompt(task), self.input_room(task, answer_room)
        encoded = []
        for tokens, cut in self._words(inputs, self.settings.max_input_words, self.settings.cut_input):
            head = prompt + _cut(tokens, room, self.settings.cut_input)
            whole = head + self.question
            encoded.append(Encoded(task, whole, len(prompt), len(head), len(whole), cut=cut or len(tokens) > room))
        return encoded

    def input_room(self, task: str, answer_room: int) -> int:
        room = self.max_tokens - len(self.prompt(task)) - len(self.question)
        return max(room - answer_room, room // 4)

    def parse(self, text: str) -> Pair | None:
        """The input and answer in generated text, if it has exactly one of each."""
        parts = [part.strip() for part in text.split(self.settings.question)]
        return (parts[0], parts[1]) if len(parts) == 2 and all(parts) else None

    def _words(self, texts: Sequence[str], limit: int, where: str) -> list[tuple[list[int], bool]]:
        kept = [cut_words(text, limit, where) for text in texts]
        tokens = self.tokenizer.encode([f" {text}" for text in kept])
        return [(tokens[index], len(kept[index]) < len(text)) for index, text in enumerate(texts)]


def cut_words(text: str, limit: int, where: str) -> str:
    words = re.findall(r"\s*\S+", text)
    return "".join(_cut(words, limit, where)).lstrip() if len(words) > limit else text


def _cut(items: list[T], limit: int, where: str) -> list[T]:
    tail = {"end": 0, "middle": limit // 2, "start": limit}[where]
    return items[: limit - tail] + items[len(items) - tail :] if len(items) > limit else items
