"""Scores of text predictions, from 0 to 100."""

import importlib
import math
import re
import runpy
import string
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path
from statistics import fmean
from types import SimpleNamespace

from cl_core.config.code import package_fingerprint
from cl_core.errors import UserError, unknown
from cl_core.files import file_digest
from cl_core.metrics.bleu import SPLIT_BY_CHARACTER, References, bleu
from cl_core.metrics.trace import edit_similarity, first_character, sari

NO_SLOTS = "No slot in this sentence."
NO_TAGS, TAG_SEPARATORS, SET_METRICS = "none", "[,;|]", ("set_match", "set_f1")
WHOLE_ANSWER_METRICS = ("exact_match", "cased_match", "label_match", "set_match", "joint_goal_accuracy")
WITHOUT_PUNCTUATION = str.maketrans("", "", string.punctuation)
READS_INPUTS = ("sari",)
Metric = Callable[..., float]
"""Of predictions and references, and for some of the inputs too."""


def exact_match(predictions: Sequence[str], references: References) -> float:
    """Ignores letter case and outer spaces, and nothing else: in SQL, punctuation matters."""
    return _share_equal(predictions, references, lambda text: text.strip().lower())


def cased_match(predictions: Sequence[str], references: References) -> float:
    return _share_equal(predictions, references, str.strip)


def set_match(predictions: Sequence[str], references: References) -> float:
    """All tags must be right, in any order."""
    return _share_equal(predictions, references, tags_of)


def set_f1(predictions: Sequence[str], references: References) -> float:
    """The mean of each item's F1 over its tags."""

    def f1(given: frozenset[str], wanted: frozenset[str]) -> float:
        return 2 * len(given & wanted) / (len(given) + len(wanted)) if given or wanted else 1

    pairs = zip(map(tags_of, predictions), references, strict=True)
    return 100 * fmean(max(f1(given, tags_of(x)) for x in wanted) for given, wanted in pairs)


def tags_of(text: str) -> frozenset[str]:
    return frozenset(tag.strip() for tag in re.split(TAG_SEPARATORS, text.lower())) - {"", NO_TAGS}


def joint_goal_accuracy(predictions: Sequence[str], references: References) -> float:
    """All slots and values must be right, in any order. Malformed output is wrong."""
    return _share_equal(predictions, references, parse_slots)


def label_match(predictions: Sequence[str], references: References) -> float:
    """O-LoRA's exact match, which also ignores punctuation and runs of spaces."""
    return _share_equal(predictions, references, unpunctuated)


def unpunctuated(text: str) -> list[str]:
    return text.lower().translate(WITHOUT_PUNCTUATION).split()


def rouge_l(predictions: Sequence[str], references: References) -> float:
    """The mean F-measure of words, against the best reference."""
    from rouge_score.rouge_scorer import RougeScorer

    scorer = RougeScorer(["rougeL"], tokenizer=SimpleNamespace(tokenize=_rouge_words))
    pairs = zip(references, predictions, strict=True)
    return 100 * fmean(scorer.score_multi(*pair)["rougeL"].fmeasure for pair in pairs)


def _rouge_words(text: str) -> list[str]:
    """rouge_score's own tokenizer drops all but a to z and digits, so it only gets the words that consist of those."""
    words = "".join(map(_spaced, unicodedata.normalize("NFC", text.lower()))).split()
    return [token for word in words for token in (_stemmer()(word) if word.isascii() else [word])]


@cache
def _spaced(character: str) -> str:
    if unicodedata.category(character)[0] not in "LMN":
        return " "
    return f" {character} " if unicodedata.name(character, "").startswith(("CJK", *SPLIT_BY_CHARACTER)) else character


@cache
def _stemmer() -> Callable[[str], list[str]]:
    from rouge_score.tokenizers import DefaultTokenizer

    return DefaultTokenizer(use_stemmer=True).tokenize


def confused_labels(metric: str, labels: Iterable[str]) -> list[str]:
    """Some that `metric` takes for one, though they differ in more than case, spaces and a sentence's punctuation."""
    if not (read := {"label_match": unpunctuated, "rouge_l": _rouge_words}.get(metric)):
        return []
    alike: dict[tuple[str, ...], set[str]] = {}
    for label in labels:
        alike.setdefault(tuple(read(label)), set()).add(" ".join(label.lower().split()).rstrip(".!?").strip("'\""))
    return next((sorted(group) for group in alike.values() if len(group) > 1), [])


MATCHES = (exact_match, cased_match, label_match, set_match, joint_goal_accuracy, first_character)
METRICS: dict[str, Metric] = {x.__name__: x for x in (*MATCHES, set_f1, bleu, rouge_l, edit_similarity, sari)}


def _share_equal(predictions: Sequence[str], references: References, read: Callable[[str], object]) -> float:
    pairs = zip(map(read, predictions), references, strict=True)
    return 100 * sum(given is not None and given in map(read, wanted) for given, wanted in pairs) / len(predictions)


def parse_slots(text: str) -> frozenset[tuple[str, str]] | None:
    """`slot: value` or `slot=value` items, joined by `;`. None if the text is not of that form."""
    text = " ".join(text.lower().split())
    if text in (NO_SLOTS.lower(), "none"):
        return frozenset()
    items = [re.split("[:=]", item, maxsplit=1) for item in text.removesuffix(";").split(";")]
    if any(len(item) != 2 or not item[0].strip() for item in items):
        return None
    return frozenset((slot.strip(), value.strip()) for slot, value in items)


def check_references(metric: str, references: Sequence[str]) -> None:
    for reference in references if metric == "joint_goal_accuracy" else ():
        if parse_slots(reference) is None:
            raise UserError(
                f"joint_goal_accuracy cannot read the answer {reference!r:.80}. Write `slot: value; slot: value`."
            )


def metric_name(name: str) -> str:
    """Without the folders of a user's file."""
    return name.rpartition("/")[2]


def find_metric(name: str) -> tuple[Metric, str]:
    """The function, and for a user's own a digest of its code, which tells when to score again."""
    if name in METRICS:
        return METRICS[name], ""
    file = Path(name.rpartition(":")[0])
    return _load_metric(name, file_digest(file) if file.suffix == ".py" and file.is_file() else "")


@cache
def _load_metric(name: str, checksum: str) -> tuple[Metric, str]:
    """The checksum is taken before the file is run, so an edit in between makes the scores count as old."""
    source, _, function = name.rpartition(":")
    if not source:
        raise UserError(f"{unknown('metric', name, METRICS)} Or name your own as file.py:function.")
    try:
        names = runpy.run_path(source) if source.endswith(".py") else vars(importlib.import_module(source))
    except Exception as error:  # The user's code may raise anything.
        raise UserError(
            f"cannot load {source} ({type(error).__name__}: {error}). Check the path, and the code."
        ) from None
    if not callable(names.get(function)):
        raise UserError(f"{source} has no function {function!r}. Define {function}(predictions, references).")
    return names[function], checksum or package_fingerprint(source)


def score(metric: str, predictions: Sequence[str], references: References, inputs: Sequence[str] = ()) -> float:
    value = find_metric(metric)[0](predictions, references, *[inputs] * (metric in READS_INPUTS))
    if not hasattr(value, "__float__") or not (math.isfinite(value) and 0 <= value <= 100):
        raise UserError(f"the metric {metric} returned {value!r:.60}. It must return a number from 0 to 100.")
    return float(value)
