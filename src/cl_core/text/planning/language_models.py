"""What planning can tell of a language model, and of how it would read a task."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from cl_core.config import text
from cl_core.data.findings import Findings
from cl_core.errors import UserError
from cl_core.metrics.text import WHOLE_ANSWER_METRICS
from cl_core.text.data.examples import Example
from cl_core.text.kinds import TrainTask
from cl_core.text.model.backbones import BackboneType, tokenizer_in
from cl_core.text.model.sequences import cut_words

TOKENIZER_FILES = ("tokenizer.json", "vocab.*", "*.model", "tekken.json")
LARGEST_TRIED_BYTES = 1 << 30

_tried: set[str] = set()


def check_backbone(step: TrainTask) -> None:
    """Build the method on it as a job would. A large model is built without its weights."""
    backbone, folder = step.backbone_in(step.context.backbone), Path(str(step.context.backbone))
    if not backbone.is_here or (attempt := repr((backbone, step.learner, step.peft))) in _tried:
        return
    if step.sentence_model:
        step.sentence_model.check(folder)
    if not any(any(folder.glob(pattern)) for pattern in TOKENIZER_FILES):
        raise UserError(f"{folder} has no tokenizer. Save it there too, with the tokenizer's `save_pretrained`.")
    is_familiar = backbone.config.get("architectures") in [[name] for name in backbone.familiar]
    if not is_familiar or (step.peft and step.peft.peft_layers != "all"):
        from cl_core.text.steps.loading import build_method

        is_small = sum(file.stat().st_size for file in folder.glob("*.safetensors")) <= LARGEST_TRIED_BYTES
        build_method(step, folder, with_weights=is_small)
    elif step.backbone.chat:
        backbone.template()
    _tried.add(attempt)


def check_question(backbone: BackboneType) -> None:
    """For a method that replays."""
    question = backbone.settings.question
    if backbone.settings.chat or not backbone.is_here or not re.search(r"[<\[]", question):
        return
    if (tokenizer := tokenizer_in(Path(str(backbone.folder)))).end in tokenizer.special_in(question):
        raise UserError("`question` holds the end token, so every pseudo-sample would end there. Take it out.")


def kept_inputs(task: str, examples: Sequence[Example], backbone: BackboneType) -> list[str]:
    """Each input as the cuts leave it."""
    settings = backbone.settings
    kept = [cut_words(example.input, settings.max_input_words, settings.cut_input) for example in examples]
    # No token is shorter than a byte, so most tasks need no tokenizer here.
    room = backbone.token_limit - len(f"{settings.prompt_of(task)}{settings.question}".encode()) - 4
    room = 0 if settings.chat or backbone.sentence_model else room
    long = [at for at, x in enumerate(examples) if len(f"{kept[at]}{x.targets[0]}".encode()) > room]
    if long and (template := backbone.template()):
        pairs = [(examples[at].input, examples[at].targets[0]) for at in long]
        for at, item in zip(long, template.encode(task, pairs), strict=True):
            if item.cut:
                kept[at] = template.tokenizer.decode(item.tokens[item.prompt_end : item.input_end]).strip()
    return kept


def check_cuts(task: str, examples: Sequence[Example], backbone: BackboneType, findings: Findings) -> None:
    kept, settings = kept_inputs(task, examples, backbone), backbone.settings
    cure = f"Raise `max_input_words` and `{backbone.tokens_key}`, or set `cut_input` to `start`, `middle` or `end`."
    lost: Counter[str] = Counter()
    for example, rest in zip(examples, kept, strict=True):
        if example.edges and settings.cut_input != "middle":
            column, length = example.edges[settings.cut_input == "end"]
            lost[column] += len(example.input) - len(rest) >= length
    for column, count in (+lost).items():
        finding = f"training inputs lose their whole column {column!r} when they are cut to length"
        findings.count("cuts", count, len(examples), finding, cure)
    before, after = len({example.input for example in examples}), len(set(kept))
    finding = "different training inputs become identical to another input when they are cut to length"
    findings.count("cuts", before - after, before, finding, cure)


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
