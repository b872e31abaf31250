"""What planning can tell of a language model, and of how it would read a task."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from cl_core.config import text
from cl_core.data.findings import Findings
from cl_core.errors import UserError
from cl_core.files import read_note
from cl_core.metrics.text import WHOLE_ANSWER_METRICS
from cl_core.text.data.examples import Example
from cl_core.text.kinds import TrainTask
from cl_core.text.model.sentence_folders import SentenceModel
from cl_core.text.model.sentences import library_template
from cl_core.text.model.sequences import SentenceTemplate, Template, cut_words, template_for
from cl_core.text.model.tokenizer import BuiltInTokenizer, PretrainedTokenizer

TOKENIZER_FILES = ("tokenizer.json", "vocab.*", "*.model", "tekken.json")
FAMILIAR = (["GPT2LMHeadModel"], ["LlamaForCausalLM"])
"""Every method runs on these, so planning need not import torch to try them."""
FAMILIAR_ENCODERS = (["BertModel"],)
LARGEST_TRIED_BYTES = 1 << 30

_tokenizer = cache(PretrainedTokenizer)
_tried: set[str] = set()


class Reader(NamedTuple):
    """The model that reads a task."""

    folder: str | None
    embeds: bool = False
    sentence_model: SentenceModel | None = None

    @classmethod
    def of(cls, step: TrainTask) -> "Reader":
        return cls(step.context.backbone, bool(step.embeds), step.sentence_model)


def is_here(folder: str | None) -> bool:
    return folder is not None and Path(folder, "config.json").is_file()


def check_backbone(step: TrainTask) -> None:
    """Build the method on it as a job would. A large model is built without its weights."""
    folder = Path(str(step.context.backbone))
    if (attempt := repr((folder, step.backbone, step.learner, step.peft, step.sentence_model))) in _tried:
        return
    if step.sentence_model:
        step.sentence_model.check(folder)
    if not any(any(folder.glob(pattern)) for pattern in TOKENIZER_FILES):
        raise UserError(f"{folder} has no tokenizer. Save it there too, with the tokenizer's `save_pretrained`.")
    if read_note(folder / "config.json").get("architectures") not in (FAMILIAR_ENCODERS if step.embeds else FAMILIAR):
        from cl_core.text.steps.loading import build_method

        is_small = sum(file.stat().st_size for file in folder.glob("*.safetensors")) <= LARGEST_TRIED_BYTES
        build_method(step, folder, with_weights=is_small)
    elif step.backbone.chat:
        template_of(step.backbone, Reader.of(step))
    _tried.add(attempt)


def check_question(folder: Path, settings: text.Backbone) -> None:
    """For a method that replays."""
    if (
        not settings.chat
        and re.search(r"[<\[]", settings.question)
        and _tokenizer(folder).end in _tokenizer(folder).special_in(settings.question)
    ):
        raise UserError("`question` holds the end token, so every pseudo-sample would end there. Take it out.")


def template_of(settings: text.Backbone, reader: Reader) -> Template | None:
    """None until the model is downloaded."""
    if (folder := reader.folder) is None:
        return Template(BuiltInTokenizer(), settings, settings.max_tokens)
    if not is_here(folder):
        return None
    if template := library_template(settings, Path(folder), reader.sentence_model):
        return template
    if reader.embeds:
        return SentenceTemplate(_tokenizer(Path(folder), True), settings, token_limit(settings, folder))
    is_encoder_decoder = bool(read_note(Path(folder, "config.json")).get("is_encoder_decoder"))
    return template_for(_tokenizer(Path(folder)), settings, token_limit(settings, folder), is_encoder_decoder)


def token_limit(settings: text.Backbone, folder: str | None) -> int:
    config = read_note(Path(folder, "config.json")) if folder else {}
    return min(settings.max_tokens, config.get("max_position_embeddings") or config.get("n_positions") or 10**9)


def kept_inputs(task: str, examples: Sequence[Example], settings: text.Backbone, reader: Reader) -> list[str]:
    """Each input as the cuts leave it."""
    kept = [cut_words(example.input, settings.max_input_words, settings.cut_input) for example in examples]
    # No token is shorter than a byte, so most tasks need no tokenizer here.
    room = token_limit(settings, reader.folder) - len(f"{settings.prompt_of(task)}{settings.question}".encode()) - 4
    room = 0 if settings.chat or reader.sentence_model else room
    long = [at for at, x in enumerate(examples) if len(f"{kept[at]}{x.targets[0]}".encode()) > room]
    if long and (template := template_of(settings, reader)):
        pairs = [(examples[at].input, examples[at].targets[0]) for at in long]
        for at, item in zip(long, template.encode(task, pairs), strict=True):
            if item.cut:
                kept[at] = template.tokenizer.decode(item.tokens[item.prompt_end : item.input_end]).strip()
    return kept


def check_cuts(
    task: str, examples: Sequence[Example], settings: text.Backbone, reader: Reader, findings: Findings
) -> None:
    kept = kept_inputs(task, examples, settings, reader)
    tokens = "sentence_tokens" if reader.embeds else "max_tokens"
    cure = f"Raise `max_input_words` and `{tokens}`, or set `cut_input` to `start`, `middle` or `end`."
    lost: Counter[str] = Counter()
    for example, rest in zip(examples, kept, strict=True):
        if example.edges and settings.cut_input != "middle":
            column, length = example.edges[settings.cut_input == "end"]
            lost[column] += len(example.input) - len(rest) >= length
    for column, count in (+lost).items():
        findings.count(
            "cuts", count, len(examples), f"training inputs lose their whole column {column!r} to the cut", cure
        )
    before, after = len({example.input for example in examples}), len(set(kept))
    findings.count("cuts", before - after, before, "different training inputs equal another once they are cut", cure)


def check_answer_cuts(examples: Sequence[Example], settings: text.Backbone, metric: str, findings: Findings) -> None:
    """For a model that writes its answers."""
    if metric in WHOLE_ANSWER_METRICS:
        count = sum(min(len(x.split()) for x in example.targets) > settings.max_answer_words for example in examples)
        finding = f"training answers are cut, and {metric} accepts only whole ones"
        findings.count("cuts", count, len(examples), finding, "Raise `max_answer_words`.")


def check_replayable(examples: Sequence[Example], question: str, findings: Findings) -> None:
    count = sum(any(question in part for part in (x.input, *x.targets)) for x in examples)
    finding = "training examples hold the text of `question`, so pseudo-samples like them are not replayed"
    findings.count("question", count, len(examples), finding, f"Set another `question` than {question!r}.")
