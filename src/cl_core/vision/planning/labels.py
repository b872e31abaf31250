"""The classes of an image study: which are one label, and what would make their scores misleading."""

from collections.abc import Callable, Collection, Mapping

from cl_core.data.findings import Findings
from cl_core.errors import UserError, unknown
from cl_core.metrics.labels import composed, lookalikes
from cl_core.vision.data.class_names import ClassName
from cl_core.vision.planning.scenarios import Scenario

LabelOf = Callable[[str], str]
"""From the name of a class, without its domain."""


def check_rename(rename: Mapping[str, str], earlier: Collection[str], classes: Collection[str]) -> None:
    """Of the names that are `earlier`, a saved state has made use."""
    if old := min(rename.keys() - {*map(composed, classes), *rename.values(), *earlier}, default=None):
        raise UserError(unknown("class", old, classes))


def check_spellings(classes: Collection[str], label_of: LabelOf, findings: Findings) -> None:
    if groups := lookalikes(map(label_of, classes)):
        first, second, *_ = groups[0]
        cure = f"Spell them alike, or give the study `rename: {{{first!r}: {second!r}}}`."
        findings.doubt("spellings", f"classes such as {first!r} and {second!r} count as different", cure)


def check_domains(domains: Mapping[str, list[str]], label_of: LabelOf, findings: Findings) -> None:
    plain = {domain: {label_of(ClassName.read(name, True).plain) for name in own} for domain, own in domains.items()}
    for domain, own in plain.items():
        others = set().union(*(names for other, names in plain.items() if other != domain))
        if own and others and own.isdisjoint(others):
            finding = f"the domain {domain} shares no class with the others"
            cure = f"It has {min(own)!r}, and they have {min(others)!r}. Name the classes alike in all domains."
            findings.doubt("new_classes", finding, cure)
        if lacking := sorted(others - own):
            findings.caution(f"the domain {domain} lacks {', '.join(lacking[:10])}, which others have")


def check_rivals(scenario: Scenario, learned: int, label_of: LabelOf, task_aware: bool, findings: Findings) -> None:
    """A task whose images compete for one label scores 100, whatever was learned. So many tasks are `learned`."""
    labels = [
        {label_of(ClassName.read(name, bool(scenario.answers)).plain) for name in task} for task in scenario.tasks
    ]
    if scenario.kind == "domain":
        answers = scenario.answers or [ClassName.read(x).plain for x in scenario.tasks[0]]
        labels = [set(map(label_of, answers))] * len(labels)
    alone = sum(len(own) == 1 for own in labels[:learned])
    if scenario.kind != "class" and all(len(own) == 1 for own in labels):
        raise UserError(
            f"under `scenario: {scenario.kind}`, no task of this order can be answered wrongly, since each has one "
            "class. Give the tasks more, or set `scenario: class`."
        )
    if alone and (scenario.kind == "task" or task_aware):
        findings.caution(
            f"{alone} of {learned} tasks cannot be answered wrongly once the task is given, since each has one class, "
            "and their scores of 100 are included in the means"
        )
    if scenario.kind == "class" and len(labels[0]) == 1:
        findings.caution(
            "the first task has one class, so it cannot be answered wrongly until another is learned, and that "
            "score of 100 counts like any other"
        )
