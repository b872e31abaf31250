"""What makes a task's score meaningless, and can be seen before training."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from cl_core.config.schema import Task
from cl_core.data.findings import Findings
from cl_core.data.overlap import Used
from cl_core.errors import UserError
from cl_core.metrics.bleu import short_references
from cl_core.metrics.labels import Naming
from cl_core.metrics.text import METRICS, confused_labels, metric_name, score
from cl_core.text.data.examples import Example
from cl_core.text.data.labels import LABEL_METRICS, labels_of
from cl_core.text.data.overlap import WITHIN_TASK, items_of
from cl_core.text.data.selection import Selection

NEARLY_ALL = 0.9
MOST_LABELS = 200
PLACEHOLDERS = ({"-1"}, {"-1.0"}, {"-100"}, {"?"})
NONSENSE = "qzx vjk"


def inspect(
    task: Task,
    rename: Mapping[str, str],
    train: Sequence[Example],
    scored: Sequence[Example],
    split: str,
    findings: Findings,
) -> None:
    if not scored:
        return
    metric, labels = task.metric, set(map(str.lower, labels_of(train, declared=task.answers)))
    naming, spelt = Naming.of(rename, {"": metric}), Selection.of(task).spelt
    if confused := confused_labels(metric, labels):
        raise UserError(
            f"{metric} cannot tell the answers {' and '.join(map(repr, confused[:3]))} apart. "
            "Set `metric: exact_match`, or spell them alike if they mean the same."
        )
    if labels and metric in METRICS:
        _tags_as_alternatives(train, findings)
        _letter_case(metric, train, findings)
    Used("train", {"": items_of(train)}, WITHIN_TASK).check(items_of(scored), split, findings)
    is_labelled = bool(labels) and (metric in LABEL_METRICS or task.answers == "labels")
    _unseen_answers(lambda x: naming.identity(spelt(x)), is_labelled, train, scored, split, findings)
    _answers_in_inputs(labels, scored, split, findings)
    _blind_metric(metric, scored, findings)


def _tags_as_alternatives(train: Sequence[Example], findings: Findings) -> None:
    """Alternatives keep to their own kind. Tags mix, or also stand alone."""
    lists = Counter(frozenset(map(str.lower, example.targets)) for example in train)
    company = Counter(answer for answers in lists for answer in answers)
    mixed = sum(n for answers, n in lists.items() if len(answers) > 1 and max(company[x] for x in answers) > 1)
    if mixed >= len(train) / 20:
        findings.doubt(
            "alternatives",
            f"{mixed} of {len(train)} training examples list several labels, of which any one counts as right",
            "If they are tags, set `metric: set_match` or `metric: set_f1`.",
        )


def _letter_case(metric: str, train: Sequence[Example], findings: Findings) -> None:
    """A stray capital is a slip. Two spellings that are both common may be two answers."""
    counts, spellings = Counter(example.targets[0] for example in train), dict[str, list[str]]()
    for answer in counts if metric != "cased_match" else ():
        spellings.setdefault(answer.lower(), []).append(answer)
    for alike in spellings.values():
        common = [x for x in alike if counts[x] >= max(3, sum(counts[other] for other in alike) / 4)]
        if len(common) > 1:
            cure = f"If {common[0]!r:.30} and {common[1]!r:.30} are two answers, set `metric: cased_match`."
            return findings.doubt("letter_case", "labels that differ only in letter case count as one", cure)


def _unseen_answers(
    identity: Callable[[str], str],
    is_labelled: bool,
    train: Sequence[Example],
    scored: Sequence[Example],
    split: str,
    findings: Findings,
) -> None:
    known = set(map(identity, {target for example in train for target in example.targets}))
    unseen = [example for example in scored if known.isdisjoint(map(identity, example.targets))]
    if not train or not unseen:
        return
    answers = {example.targets[0] for example in unseen}
    shown = ", ".join(f"{answer!r:.30}" for answer in sorted(answers)[:3])
    if len(unseen) == len(scored) > 1 and answers in PLACEHOLDERS:
        raise UserError(
            f"no {split} answer occurs in training: all are {shown}, which marks hidden labels. Score on a file that "
            "has answers, or leave this one out, and a part of `train` is held out."
        )
    if is_labelled or (len(unseen) == len(scored) > 2 and len(answers) == 1):
        cure = f"Check that answers such as {shown} are not hidden, and that the files spell them alike."
        findings.count("unseen_answers", len(unseen), len(scored), f"{split} answers never occur in training", cure)


def _answers_in_inputs(labels: set[str], scored: Sequence[Example], split: str, findings: Findings) -> None:
    """A choice among listed options names several labels, and an extracted span stands anywhere. Neither counts."""
    labels = labels if len(labels) <= MOST_LABELS else set()
    patterns = {label: re.compile(rf"(?<!\w){re.escape(label)}(?!\w)") for label in labels}

    def gives_away(example: Example) -> bool:
        text, answer = example.input.lower(), example.targets[0].lower()
        named = [label for label, pattern in patterns.items() if label in text and pattern.search(text)]
        return [x for x in named if x == answer or x not in answer] == [answer] or (
            not labels and text.rstrip(" .\"')]").endswith(answer.rstrip(" .\"')]") or answer)
        )

    if (count := sum(map(gives_away, scored))) >= NEARLY_ALL * len(scored):
        finding = f"{count} of {len(scored)} {split} inputs contain their own answer, so copying would score well"
        findings.doubt("answers_in_inputs", finding, "Check that `input` names the right columns.")


def _blind_metric(metric: str, scored: Sequence[Example], findings: Findings) -> None:
    references, name = [list(example.targets) for example in scored], metric_name(metric)
    try:
        best = score(metric, [answers[0] for answers in references], references, [x.input for x in scored])
    except Exception as error:  # The user's metric may raise anything.
        cure = f"Correct it ({type(error).__name__}: {error!s:.200})."
        return findings.doubt("metric", f"{name} fails on the references themselves", cure)
    if best < 99.995:
        findings.doubt("metric", f"the references themselves score {best:.1f} under {name}, not 100", "Check `metric`.")
    elif metric not in METRICS and _accepts_anything(metric, references):
        findings.caution(f"{name} gives 100 to wrong answers too")
    if metric == "bleu" and (short := short_references(references)) > len(scored) / 2:
        finding = f"{short} of {len(scored)} references are too short for BLEU, so the few others decide the score"
        findings.doubt("metric", finding, "`exact_match` and `rouge_l` suit short answers.")


def _accepts_anything(metric: str, references: list[list[str]]) -> bool:
    try:
        return score(metric, [NONSENSE] * len(references), references) >= 99.995
    except Exception:  # The user's metric need not be able to read this.
        return False
