"""Scores of text predictions, from 0 to 100."""

import importlib
import math
import re
import runpy
import string
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from statistics import fmean

from cl_core.config.code import package_fingerprint
from cl_core.errors import UserError, unknown
from cl_core.files import file_digest
from cl_core.metrics.bleu import References, bleu

NO_SLOTS = "No slot in this sentence."
Metric = Callable[[Sequence[str], References], float]


def exact_match(predictions: Sequence[str], references: References) -> float:
    """Ignores letter case and outer spaces, and nothing else: in SQL, punctuation matters."""
    return _share_equal(predictions, references, lambda text: text.strip().lower())


def joint_goal_accuracy(predictions: Sequence[str], references: References) -> float:
    """All slots and values must be right, in any order. Malformed output is wrong."""
    return _share_equal(predictions, references, parse_slots)


def label_match(predictions: Sequence[str], references: References) -> float:
    """O-LoRA's exact match, which also ignores punctuation and runs of spaces."""
    unpunctuated = str.maketrans("", "", string.punctuation)
    return _share_equal(predictions, references, lambda text: text.lower().translate(unpunctuated).split())


def rouge_l(predictions: Sequence[str], references: References) -> float:
    """The mean F-measure of stemmed words, against the best reference. It reads only a to z and digits."""
    from rouge_score.rouge_scorer import RougeScorer
    from rouge_score.tokenizers import DefaultTokenizer

    scorer = RougeScorer(["rougeL"], tokenizer=DefaultTokenizer(use_stemmer=True))
    pairs = zip(references, predictions, strict=True)
    return 100 * fmean(scorer.score_multi(*pair)["rougeL"].fmeasure for pair in pairs)


METRICS: dict[str, Metric] = {x.__name__: x for x in (exact_match, label_match, joint_goal_accuracy, bleu, rouge_l)}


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


def score(metric: str, predictions: Sequence[str], references: References) -> float:
    value = find_metric(metric)[0](predictions, references)
    if not hasattr(value, "__float__") or not (math.isfinite(value) and 0 <= value <= 100):
        raise UserError(f"the metric {metric} returned {value!r:.60}. It must return a number from 0 to 100.")
    return float(value)
