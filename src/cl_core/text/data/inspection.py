"""What makes a task's score meaningless, and can be seen before training."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from cl_core.errors import UserError
from cl_core.metrics.bleu import short_references
from cl_core.metrics.text import confused_labels, metric_name, score
from cl_core.text.data.examples import Example
from cl_core.text.data.shapes import plain

NEARLY_ALL = 0.9
MOST_LABELS = 200
PLACEHOLDERS = ({"-1"}, {"-1.0"}, {"-100"}, {"?"})


def findings(metric: str, train: Sequence[Example], scored: Sequence[Example], split: str) -> Iterator[str]:
    if not scored:
        return
    if confused := confused_labels(metric, _labels(train)):
        raise UserError(
            f"{metric} cannot tell the answers {' and '.join(map(repr, confused[:3]))} apart. "
            "Set `metric: exact_match`, or spell them alike if they mean the same."
        )
    trained = {plain(example.input) for example in train}
    if shared := sum(plain(example.input) in trained for example in scored):
        yield f"{shared} of {len(scored)} {split} inputs are also training inputs."
    yield from _unseen_answers(metric, train, scored, split)
    yield from _answers_in_inputs(train, scored, split)
    yield from _blind_metric(metric, scored)


def _labels(train: Sequence[Example]) -> set[str]:
    """The training answers, if they are a set of labels and not free text."""
    counts = Counter(example.targets[0].lower() for example in train)
    repeated = sum(count for count in counts.values() if count > 1)
    return {x.lower() for example in train for x in example.targets} if repeated >= NEARLY_ALL * len(train) else set()


def _unseen_answers(metric: str, train: Sequence[Example], scored: Sequence[Example], split: str) -> Iterator[str]:
    known = {target.lower() for example in train for target in example.targets}
    unseen = [example for example in scored if known.isdisjoint(map(str.lower, example.targets))]
    if not train or not unseen:
        return
    answers = {example.targets[0] for example in unseen}
    shown = ", ".join(f"{answer!r:.30}" for answer in sorted(answers)[:3])
    if len(unseen) == len(scored) > 1 and answers in PLACEHOLDERS:
        raise UserError(
            f"no {split} answer occurs in training: all are {shown}, which marks hidden labels. Score on a file that "
            "has answers, or leave this one out, and a part of `train` is held out."
        )
    if (metric == "exact_match" and _labels(train)) or (len(unseen) == len(scored) > 2 and len(answers) == 1):
        yield (
            f"{len(unseen)} of {len(scored)} {split} answers never occur in training, such as {shown}. Check that "
            "they are not hidden, and that the files spell them alike."
        )


def _answers_in_inputs(train: Sequence[Example], scored: Sequence[Example], split: str) -> Iterator[str]:
    """A choice among listed options names several labels, and an extracted span stands anywhere. Neither counts."""
    labels = labels if len(labels := _labels(train)) <= MOST_LABELS else set()
    patterns = {label: re.compile(rf"(?<!\w){re.escape(label)}(?!\w)") for label in labels}

    def gives_away(example: Example) -> bool:
        text, answer = example.input.lower(), example.targets[0].lower()
        named = [label for label, pattern in patterns.items() if label in text and pattern.search(text)]
        return [x for x in named if x == answer or x not in answer] == [answer] or (
            not labels and text.rstrip(" .\"')]").endswith(answer.rstrip(" .\"')]") or answer)
        )

    if (count := sum(map(gives_away, scored))) >= NEARLY_ALL * len(scored):
        yield (
            f"{count} of {len(scored)} {split} inputs contain their own answer, so copying would score well. "
            "Check that `input` names the right columns."
        )


def _blind_metric(metric: str, scored: Sequence[Example]) -> Iterator[str]:
    references = [list(example.targets) for example in scored]
    try:
        best = score(metric, [answers[0] for answers in references], references)
    except Exception as error:  # The user's metric may raise anything.
        yield f"{metric_name(metric)} fails on the references themselves ({type(error).__name__}: {error})."
        return
    if best < 99.995:
        yield f"the references themselves score {best:.1f} under {metric_name(metric)}, not 100. Check `metric`."
    if metric == "bleu" and (short := short_references(references)) > len(scored) / 2:
        yield (
            f"{short} of {len(scored)} references are too short for BLEU's longest n-grams, so the few others decide "
            "the score. `exact_match` suits short answers."
        )
