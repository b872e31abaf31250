"""What a tokenizer loses of a task: inputs that it cannot tell apart or read, and answers that it cannot write."""

from collections.abc import Mapping, Sequence

from cl_core.data.findings import Findings
from cl_core.metrics.labels import READINGS
from cl_core.text.model.sequences import Pair, Template, cut_words

Losses = Mapping[str, Sequence[int]]
"""For each kind of loss, how many of how many texts suffer it."""


def token_losses(template: Template, pairs: Sequence[Pair], metric: str | None) -> Losses:
    """`metric` is None if the model writes no answers."""
    tokenizer, settings, answers_to = template.tokenizer, template.settings, dict[str, set[str]]()
    read = READINGS.get(metric or "", lambda text: "".join(text.lower().split()))
    for text, answer in pairs:
        answers_to.setdefault(cut_words(text, settings.max_input_words, settings.cut_input), set()).add(read(answer))
    alike: dict[tuple[int, ...], list[frozenset[str]]] = {}
    for tokens, own in zip(tokenizer.encode([template.gap + x for x in answers_to]), answers_to.values(), strict=True):
        alike.setdefault(tuple(tokens), []).append(frozenset(own))
    losses = {
        # Inputs that have the same answers need not be told apart.
        "equal": [sum(len(own) - 1 for own in alike.values() if len(set(own)) > 1), len(answers_to)],
        "unknown": [sum(len(own) for tokens, own in alike.items() if tokenizer.unknown in tokens), len(answers_to)],
    }
    if metric is None:
        return losses
    answers = list({answer for _, answer in pairs})
    written = map(tokenizer.decode, tokenizer.encode([template.gap + answer for answer in answers]))
    changed = {answer for answer, text in zip(answers, written, strict=True) if read(text) != read(answer)}
    return losses | {"unwritable": [sum(answer in changed for _, answer in pairs), len(pairs)]}


def judge_losses(losses: Losses, split: str, setting: str, findings: Findings) -> None:
    cure = f"Set `{setting}` to a model whose tokenizer knows these characters."
    for kind, finding in (
        ("equal", f"different {split} inputs become identical to another input when they are tokenized"),
        ("unwritable", f"{split} answers cannot be written with this tokenizer"),
    ):
        count, total = losses.get(kind, (0, 0))
        findings.count("tokens", count, total, finding, cure)
    count, total = losses["unknown"]
    if count:
        findings.caution(f"{count} of {total} different {split} inputs hold text that the tokenizer cannot read")
