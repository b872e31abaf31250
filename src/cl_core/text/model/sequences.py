"""Examples as tokens: start, prompt, input, question, answer, end."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import TypeVar

from cl_core.config.text import Backbone
from cl_core.errors import UserError
from cl_core.text.model.tokenizer import Tokenizer

Pair = tuple[str, str]
T = TypeVar("T")
MARK = "\ue000"
"""Stands for the content of a turn. No template holds this private character."""


@dataclass(frozen=True)
class Encoded:
    task: str
    tokens: list[int]
    prompt_end: int
    input_end: int
    answer_start: int
    replayed: bool = False
    cuts: tuple[str, ...] = ()
    """The settings whose limits shortened it."""

    @property
    def cut(self) -> bool:
        return bool(self.cuts)

    def input_only(self, end: int) -> "Encoded":
        """The prompt, the input and the end token: what a generator of inputs learns."""
        tokens = [*self.tokens[: self.input_end], end]
        return Encoded(self.task, tokens, self.prompt_end, self.input_end, len(tokens), self.replayed)


class Template:
    """The parts are tokenized apart, so a question has the same tokens in training as in testing."""

    gap = " "
    """Starts each input and each answer."""
    token_setting = "max_tokens"
    """What the user calls the limit of tokens."""

    def __init__(self, tokenizer: Tokenizer, settings: Backbone, max_tokens: int) -> None:
        self.tokenizer, self.settings, self.max_tokens = tokenizer, settings, max_tokens
        self.end = tokenizer.end
        self.question = tokenizer.encode_template(settings.question)
        self.separator = settings.question
        """The question as it stands in generated text."""
        self.instructions: dict[str, str] = {}
        """The prompts that came with tasks' data."""

    def prompt_text(self, task: str) -> str:
        is_own = task in self.instructions and task not in self.settings.task_prompts
        return self.instructions[task] if is_own else self.settings.prompt_of(task)

    def prompt(self, task: str) -> list[int]:
        tokens = self._opening(self.prompt_text(task))
        if len(tokens) - 1 + len(self.question) > self.max_tokens // 2:
            raise UserError(f"the prompt of {task!r} fills over half of `max_tokens` ({self.max_tokens}). Raise it.")
        return tokens

    def _opening(self, prompt: str) -> list[int]:
        return [self.tokenizer.start, *self.tokenizer.encode_template(prompt)]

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
            cuts = self._cuts(input_cut, answer_cut, len(whole_input) + len(whole_answer) > room)
            answer_start = len(head) + len(self.question)
            encoded.append(Encoded(task, tokens, len(prompt), len(head), answer_start, replayed, cuts))
        return encoded

    def questions(self, task: str, inputs: Sequence[str], answer_room: int) -> list[Encoded]:
        """Sequences that end where the answer begins. They do not depend on any reference."""
        prompt, room = self.prompt(task), self.input_room(task, answer_room)
        encoded = []
        for tokens, cut in self._words(inputs, self.settings.max_input_words, self.settings.cut_input):
            head = prompt + _cut(tokens, room, self.settings.cut_input)
            whole, cuts = head + self.question, self._cuts(cut, False, len(tokens) > room)
            encoded.append(Encoded(task, whole, len(prompt), len(head), len(whole), cuts=cuts))
        return encoded

    def cut_warning(self, items: Sequence[Encoded], what: str) -> str | None:
        """It names the limits that applied. `what` names the items."""
        if not (limits := sorted({limit for item in items for limit in item.cuts})):
            return None
        if self.token_setting not in limits:
            room = f"`{self.token_setting}` had room for the rest."
        elif self.max_tokens < self.settings.max_tokens:
            room = f"This model reads at most {self.max_tokens} tokens."
        else:
            room = ""
        names = " and ".join(f"`{limit}`" for limit in limits)
        return f"{sum(item.cut for item in items)} of {len(items)} {what} were cut to fit {names}. {room}".strip()

    def _cuts(self, *apply: bool) -> tuple[str, ...]:
        return tuple(compress(("max_input_words", "max_answer_words", self.token_setting), apply))

    def answer_tokens(self, answers: Sequence[str]) -> list[list[int]]:
        """As training saw them, with the end token."""
        return [[*tokens, self.end] for tokens, _ in self._words(answers, self.settings.max_answer_words, "end")]

    def input_room(self, task: str, answer_room: int) -> int:
        room = self.max_tokens - len(self.prompt(task)) - len(self.question)
        return max(room - answer_room, room // 4)

    def parse(self, text: str) -> Pair | None:
        """The input and answer in generated text, if it has exactly one of each."""
        parts = [part.strip() for part in text.split(self.separator)]
        return (parts[0], parts[1]) if len(parts) == 2 and all(parts) else None

    def _words(self, texts: Sequence[str], limit: int, where: str) -> list[tuple[list[int], bool]]:
        kept = [cut_words(text, limit, where) for text in texts]
        tokens = self.tokenizer.encode([self.gap + text for text in kept])
        return [(tokens[index], len(kept[index]) < len(text)) for index, text in enumerate(texts)]


class ChatTemplate(Template):
    """The tokenizer's own layout. The question is all that it puts between the user's text and the answer."""

    gap = ""

    def __init__(self, tokenizer: Tokenizer, settings: Backbone, max_tokens: int) -> None:
        super().__init__(tokenizer, settings, max_tokens)
        system = [] if settings.system_prompt is None else [{"role": "system", "content": settings.system_prompt}]
        turns = [*system, {"role": "user", "content": MARK}, {"role": "assistant", "content": MARK}]
        if len(parts := tokenizer.chat(turns).split(MARK)) != 3:
            raise UserError("the chat template does not print each turn once. Set `chat: false`.")
        if settings.system_prompt and settings.system_prompt.strip() not in parts[0]:
            raise UserError("the chat template leaves the system turn out. Move `system_prompt` into `prompt`.")
        self._before, between, after = parts
        self.question = tokenizer.encode_template(between)
        self.separator = tokenizer.decode(self.question)
        self.end = next(filter(tokenizer.is_special, tokenizer.encode_template(after)), tokenizer.end)

    def _opening(self, prompt: str) -> list[int]:
        # A line break, since a space at the end would not join the input's first word, as the model expects it to.
        return self.tokenizer.encode_template(self._before + (f"{prompt.strip()}\n" if prompt.strip() else ""))


class EncoderDecoderTemplate(Template):
    """The encoder reads all before the answer. It expects no start token, and an end token."""

    def __init__(self, tokenizer: Tokenizer, settings: Backbone, max_tokens: int) -> None:
        super().__init__(tokenizer, settings, max_tokens)
        self.question = [*self.question, self.end]

    def _opening(self, prompt: str) -> list[int]:
        return self.tokenizer.encode_template(prompt)


class SentenceTemplate(Template):
    """A sentence encoder reads the input between its two marks, and nothing of the task."""

    gap = ""
    token_setting = "sentence_tokens"

    def __init__(self, tokenizer: Tokenizer, settings: Backbone, max_tokens: int) -> None:
        super().__init__(tokenizer, settings, max_tokens)
        self.question = [self.end]

    def prompt_text(self, task: str) -> str:
        return ""

    def encode(self, task: str, pairs: Sequence[Pair], replayed: bool = False) -> list[Encoded]:
        return self.questions(task, [text for text, _ in pairs], 0)

    def input_room(self, task: str, answer_room: int) -> int:
        return super().input_room(task, 0)


def template_for(tokenizer: Tokenizer, settings: Backbone, max_tokens: int, is_encoder_decoder: bool) -> Template:
    if is_encoder_decoder and settings.chat:
        raise UserError("an encoder-decoder model has no chat turns. Set `chat: false`.")
    kind = EncoderDecoderTemplate if is_encoder_decoder else ChatTemplate if settings.chat else Template
    return kind(tokenizer, settings, max_tokens)


def cut_words(text: str, limit: int, where: str) -> str:
    words = re.findall(r"\s*\S+", text)
    return "".join(_cut(words, limit, where)).lstrip() if len(words) > limit else text


def _cut(items: list[T], limit: int, where: str) -> list[T]:
    tail = {"end": 0, "middle": limit // 2, "start": limit}[where]
    return items[: limit - tail] + items[len(items) - tail :] if len(items) > limit else items
