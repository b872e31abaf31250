"""What `forget` removes from the output: the copies in the runs' folders, and the pages that can quote data."""

from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from cl_core.deleting import delete_files
from cl_core.files import read_jsonl, read_note, write_json, write_jsonl
from cl_core.plan.model import PART
from cl_core.report.freshness import mark_stale, scores_file, written_before
from cl_core.report.page.whole import section_file
from cl_core.report.scores.run_view import view_files
from cl_core.report.strangers import OWN_HEADER, OWN_TITLE
from cl_core.text.tools.forgetting import ForgottenTexts
from cl_core.use.removals import Removal, deletion
from cl_core.vision.data.distortions import stored_name

QUOTING = "a page that can quote data, in a warning or a list of pseudo-samples"


def from_output(output: Path, texts: ForgottenTexts, classes: Collection[str]) -> Iterator[Removal]:
    tasks, studies = texts.tasks, set()
    for folder in sorted(output.glob("runs/*/*/*/seed*/")):
        study, view = folder.relative_to(output).parts[1], read_note(folder / "run.json")
        learned = view.get("history", {}).get("tasks", {}).items()
        if any(task in tasks if isinstance(own, str) else set(own) & set(classes) for task, own in learned):
            studies.add(study)
            if (kept_view := _without_texts(view, texts)) != view:
                file = folder / "run.json"
                yield Removal(file, "its warnings, and any other text from data", partial(write_json, file, kept_view))
        for file in (file for file in view_files(folder) if tasks and file.suffix == ".jsonl"):
            if (kept := _lines_of_others(file, texts)) is not None:
                studies.add(study)
                yield Removal(file, f"rows of {file.parent.name}", partial(write_jsonl, file, kept))
        for file in (x for x in view_files(folder) if classes and study in studies and x.parent.name == "predictions"):
            if (kept := _without_names(file, classes)) is not None:
                yield Removal(file, "the names of image files", partial(write_jsonl, file, kept))
    for root in (output, output / PART):
        for study in sorted(studies):
            named = _measures(root, study) if texts.plugins_facts else ()
            for file in filter(
                Path.exists, [*_quoting(root, study), *named, section_file(root, study), scores_file(root, study)]
            ):
                yield Removal(file, QUOTING, partial(_unpublish, root, study, file))
        if studies and (page := root / "report.html").exists() and OWN_TITLE in page.read_bytes():
            yield deletion(page, QUOTING)


def _without_texts(view: dict[str, Any], texts: ForgottenTexts) -> dict[str, Any]:
    """Of a run.json."""
    history, facts = view["history"], texts.plugins_facts
    labels = {task: texts.without_lone(task, own) for task, own in history.get("labels", {}).items()}
    steps = {step: x | {"facts": facts[step]} if step in facts else x for step, x in view["steps"].items()}
    return view | {"warnings": [], "steps": steps, "history": history | {"labels": labels} if labels else history}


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
            (b"method,order,input,target", OWN_HEADER + b"warning")
        ):
            yield from (file.with_suffix(x) for x in (".csv", ".md", ".tex")[: 1 if file.stem == "warnings" else 3])
        elif file.stem == "summary" and b"Warning: " in file.read_bytes():
            yield file


def _lines_of_others(file: Path, texts: ForgottenTexts) -> list[dict[str, object]] | None:
    """None if nothing in the file has to go. A pseudo-sample of one task may repeat another's text."""
    try:
        rows = read_jsonl(file)
    except ValueError:
        return []
    if file.parent.name == "samples":
        learned = list(read_note(file.parent.parent / "run.json").get("history", {}).get("tasks", ()))
        before = learned[: int(file.stem.removeprefix("step"))]
        return (
            [] if rows and any(task in texts.tasks for task in (*before, *(row.get("task") for row in rows))) else None
        )
    is_text = all(row.keys() >= {"task", "prediction", "references"} for row in rows)
    return kept if is_text and (kept := texts.remaining(rows)) != rows else None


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
