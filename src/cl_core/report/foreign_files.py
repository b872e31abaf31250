"""Finds a user's file in a place where a study would write one of its own."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from cl_core.plan.model import StudyPlan
from cl_core.report.freshness import written_before
from cl_core.report.page.whole import section_file
from cl_core.report.scores.results import ROW_KINDS

OWN_HEADER, OWN_TITLE = b"order,method,seed,", b"<title>cl-core report</title>"


def files_of(root: Path, study: StudyPlan) -> list[Path]:
    """All that its tables and figures may take."""
    tables = [f"{name}.{suffix}" for name in ("summary", "cost", *study.tables) for suffix in ("csv", "md", "tex")]
    tables += ["summary.txt", *(f"{name}.csv" for name in ROW_KINDS if study.stops or name != "within")]
    figures = [f"{name}.{suffix}" for name in study.figures for suffix in ("png", "pdf", "csv", "txt")]
    return [root / "tables" / study.name / x for x in tables] + [root / "figures" / study.name / x for x in figures]


def files_in_the_way(root: Path, studies: Iterable[StudyPlan]) -> Iterator[Path]:
    for study in studies:
        present, written = [file for file in files_of(root, study) if file.exists()], written_before(root, study.name)
        # Without the note of what was written, as in a copy of the visible folders, the scores show whose they are.
        if written or not any(file.is_file() and file.read_bytes().startswith(OWN_HEADER) for file in present):
            yield from (file for file in present if file not in written)
    page = root / "report.html"
    if page.is_file() and not section_file(root, "any").parent.exists() and OWN_TITLE not in page.read_bytes():
        yield page
