"""What `forget` removes from the output: the copies in the runs' folders, and the pages that can quote data."""

from collections.abc import Collection, Iterator
from functools import partial
from itertools import product
from pathlib import Path

from cl_core.deleting import delete_files
from cl_core.files import read_jsonl, read_note, write_json, write_jsonl
from cl_core.plan.model import PART
from cl_core.report.foreign_files import OWN_HEADER, OWN_TITLE
from cl_core.report.freshness import mark_stale, scores_file, written_before
from cl_core.report.page.whole import section_file
from cl_core.report.scores.results import Row
from cl_core.report.scores.run_view import view_files
from cl_core.use.removals import Forgetter, Removal, deletion

QUOTING = "a page that can quote data, in a warning or a list of pseudo-samples"


def from_output(output: Path, forgetters: Collection[Forgetter]) -> Iterator[Removal]:
    studies = set()
    for folder, forgetter in product(sorted(output.glob("runs/*/*/*/seed*/")), forgetters):
        study, view = folder.relative_to(output).parts[1], read_note(file := folder / "run.json")
        if forgetter.has_learned(view.get("history", {}).get("tasks", {})):
            studies.add(study)
            kept_view = forgetter.remaining_view(view) | {"warnings": list[str]()}
            if kept_view != view:
                yield Removal(file, "its warnings, and any other text from data", partial(write_json, file, kept_view))
        for file in (file for file in view_files(folder) if file.suffix == ".jsonl"):
            kept, what = forgetter.remaining_rows(file, (rows := _rows_of(file)) or [])
            if kept != rows:
                studies.add(study)
                yield Removal(file, what, partial(write_jsonl, file, kept))
    for root in (output, output / PART):
        for study in sorted(studies):
            named = _measures(root, study) if any(x.names_measures() for x in forgetters) else ()
            for file in filter(
                Path.exists, [*_quoting(root, study), *named, section_file(root, study), scores_file(root, study)]
            ):
                yield Removal(file, QUOTING, partial(_unpublish, root, study, file))
        if studies and (page := root / "report.html").exists() and OWN_TITLE in page.read_bytes():
            yield deletion(page, QUOTING)


def _measures(root: Path, study: str) -> Iterator[Path]:
    """The table and the figures that show the names of terms and measures."""
    yield root / "tables" / study / "diagnostics.csv"
    for file in (root / "figures" / study).glob("*.csv"):
        if file.read_bytes().startswith(b"method,name,in_task,"):
            yield from (file.with_suffix(x) for x in (".csv", ".png", ".pdf"))


def _quoting(root: Path, study: str) -> Iterator[Path]:
    # Where the note of what was written is lost, a page is known by its name and content.
    for file in filter(Path.is_file, written_before(root, study) or (root / "tables" / study).glob("*")):
        if file.suffix == ".csv" and file.read_bytes().startswith(
            (b"method,order,input,target", b"order,method,task,class,", OWN_HEADER + b"warning")
        ):
            yield from (file.with_suffix(x) for x in (".csv", ".md", ".tex")[: 1 if file.stem == "warnings" else 3])
        elif file.stem == "summary" and b"Warning: " in file.read_bytes():
            yield file


def _rows_of(file: Path) -> list[Row] | None:
    """None if it is damaged."""
    try:
        return read_jsonl(file)
    except ValueError:
        return None


def _unpublish(root: Path, study: str, file: Path) -> None:
    mark_stale(root, study)
    delete_files([file])
