"""What `forget` removes from the output: the copies in the runs' folders, and the pages that can quote data."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from cl_core.deleting import delete_files
from cl_core.files import read_jsonl, read_note, write_json, write_jsonl
from cl_core.plan.model import PART
from cl_core.report.freshness import mark_stale, scores_file, written_before
from cl_core.report.page.whole import section_file
from cl_core.report.scores.run_view import view_files
from cl_core.report.strangers import OWN_HEADER, OWN_TITLE
from cl_core.vision.data.distortions import stored_name

QUOTING = "a page that can quote data, in a warning or a list of pseudo-samples"


@dataclass(frozen=True)
class Removal:
    path: Path
    what: str
    do: Callable[[], object]


def deletion(file: Path, what: str) -> Removal:
    return Removal(file, what, partial(delete_files, [file]))


def from_output(output: Path, tasks: Collection[str], classes: Collection[str]) -> Iterator[Removal]:
    studies = set()
    for folder in sorted(output.glob("runs/*/*/*/seed*/")):
        study, view = folder.relative_to(output).parts[1], read_note(folder / "run.json")
        learned = view.get("history", {}).get("tasks", {}).items()
        if any(task in tasks if isinstance(own, str) else set(own) & set(classes) for task, own in learned):
            studies.add(study)
            if view["warnings"]:
                file = folder / "run.json"
                yield Removal(file, "its warnings", partial(write_json, file, view | {"warnings": []}))
        for file in (file for file in view_files(folder) if tasks and file.suffix == ".jsonl"):
            if (kept := _lines_of_others(file, tasks)) is not None:
                studies.add(study)
                yield Removal(file, f"rows of {file.parent.name}", partial(write_jsonl, file, kept))
        for file in (x for x in view_files(folder) if classes and study in studies and x.parent.name == "predictions"):
            if (kept := _without_names(file, classes)) is not None:
                yield Removal(file, "the names of image files", partial(write_jsonl, file, kept))
    for root in (output, output / PART):
        for study in sorted(studies):
            for file in filter(
                Path.exists, [*_quoting(root, study), section_file(root, study), scores_file(root, study)]
            ):
                yield Removal(file, QUOTING, partial(_unpublish, root, study, file))
        if studies and (page := root / "report.html").exists() and OWN_TITLE in page.read_bytes():
            yield deletion(page, QUOTING)


def _quoting(root: Path, study: str) -> Iterator[Path]:
    # Where the note of what was written is lost, a page is known by its name and content.
    for file in filter(Path.is_file, written_before(root, study) or (root / "tables" / study).glob("*")):
        if file.suffix == ".csv" and file.read_bytes().startswith(
            (b"method,order,input,target", OWN_HEADER + b"warning")
        ):
            yield from (file.with_suffix(x) for x in (".csv", ".md", ".tex")[: 1 if file.stem == "warnings" else 3])
        elif file.stem == "summary" and b"Warning: " in file.read_bytes():
            yield file


def _lines_of_others(file: Path, tasks: Collection[str]) -> list[dict[str, object]] | None:
    """None if nothing in the file has to go. A pseudo-sample of one task may repeat another's text."""
    try:
        rows = read_jsonl(file)
    except ValueError:
        return []
    if file.parent.name == "samples":
        learned = list(read_note(file.parent.parent / "run.json").get("history", {}).get("tasks", ()))
        before = learned[: int(file.stem.removeprefix("step"))]
        return [] if rows and any(task in tasks for task in (*before, *(row.get("task") for row in rows))) else None
    return [row for row in rows if row["task"] not in tasks] if any(row.get("task") in tasks for row in rows) else None


def _without_names(file: Path, classes: Collection[str]) -> list[dict[str, object]] | None:
    try:
        rows = read_jsonl(file)
    except ValueError:
        return []
    named = [row.pop("file") for row in rows if "file" in row and stored_name(row["label"], classes) in classes]
    return rows if named else None


def _unpublish(root: Path, study: str, file: Path) -> None:
    mark_stale(root, study)
    delete_files([file])
