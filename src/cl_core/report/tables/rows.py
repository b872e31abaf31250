"""The order of a table's methods: section by section, and those that read old data apart at the end."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from cl_core.plan.model import StudyPlan
from cl_core.report.tables.render import Cell

BOUND = "Methods marked † read training data of earlier tasks, and do not compete for the best score (bold)."


@dataclass(frozen=True)
class Line:
    within: tuple[str, ...]
    """The values of the columns before the method's."""

    method: str
    cells: list[Cell]


def is_bound(study: StudyPlan, method: str) -> bool:
    return any(x.reads_old_data for name, x in study.methods.items() if method in (name, x.base))


def marked(study: StudyPlan, method: str) -> str:
    return study.shown(method) + "†" * is_bound(study, method)


def bound_note(study: StudyPlan) -> str:
    return BOUND * any(method.reads_old_data for method in study.methods.values())


def arranged(
    study: StudyPlan, lines: Sequence[Line], sections: Mapping[str, list[str]] | None, names_outer: bool = False
) -> tuple[list[list[Cell]], dict[int, str]]:
    """The rows, and the breaks between them. With `names_outer`, `within` goes into the headings."""
    sections = study.sections if sections is None else sections
    outer = list(dict.fromkeys(line.within for line in lines))

    def place(line: Line) -> tuple[tuple[int, bool, int], int, str]:
        base = study.methods[line.method].base if line.method in study.methods else line.method
        bound = is_bound(study, line.method)
        for number, (heading, methods) in enumerate(sections.items()):
            if base in methods and (not bound or all(is_bound(study, x) for x in methods)):
                return (outer.index(line.within), bound, number), methods.index(base), heading
        return (outer.index(line.within), bound, len(sections)), 0, ""

    ordered = sorted(lines, key=place)
    breaks: dict[int, str] = {}
    for at, line in enumerate(ordered):
        if at == 0 or place(line)[0] != place(ordered[at - 1])[0]:
            is_new = names_outer and len(outer) > 1 and (at == 0 or line.within != ordered[at - 1].within)
            breaks[at] = ": ".join(filter(None, [*(line.within if is_new else ()), place(line)[2]]))
    return [line.cells for line in ordered], breaks
