"""Tells whether a study's tables show what the config asks for and the store now holds."""

import inspect
import os
from collections.abc import Collection, Iterable
from functools import cache
from importlib.metadata import version
from pathlib import Path

from cl_core import metrics
from cl_core.config.code import import_object
from cl_core.config.families import families
from cl_core.files import digest, file_digest, is_inner_path, read_note, size_of, write_json
from cl_core.metrics.text import find_metric
from cl_core.plan.model import StudyPlan
from cl_core.report.scores.run_view import view_files
from cl_core.store.records import Lost, checksums
from cl_core.store.store import Store


def stamp_of(store: Store, study: StudyPlan) -> str:
    """Of all that the tables rest on. A step that is made again keeps its key, so each step's record counts too."""
    names = {metric for run in study.runs for metric in run.own_metrics.values()}
    made = {
        step: [record["finished"], checksums(record), record.get("forgotten") or None]
        for step, record in study.records(store).items()
    }
    described = {"runs": list(map(vars, study.runs)), "methods": {name: vars(x) for name, x in study.methods.items()}}
    code = {name: find_metric(name)[1] for name in names if study.runs_packed_code is not False}
    return digest([vars(study) | described, _report_code(study.family), code, made])


def is_current(root: Path, store: Store, study: StudyPlan) -> bool:
    """The stamp describes each file that was written, so one that was deleted or damaged is noticed too."""
    note = read_note(stamp_file(root, study.name))
    files = note.get("files")
    try:
        if note.get("stamp") != stamp_of(store, study) or not isinstance(files, dict):
            return False
    except Lost:  # A step of a saved state, which the next run copies again.
        return False
    return all(_description(root / path, isinstance(x, int)) == x for path, x in files.items())


def is_built(root: Path, study: str) -> bool:
    return bool(read_note(stamp_file(root, study)).get("stamp"))


def written_before(root: Path, study: str) -> list[Path]:
    return _below(root, read_note(stamp_file(root, study)).get("written", []))


def run_folders_before(root: Path, study: str) -> set[Path]:
    return {x.parent for x in _below(root, read_note(stamp_file(root, study)).get("files", ())) if x.name == "run.json"}


def _below(root: Path, names: Iterable[str]) -> list[Path]:
    """These files may be deleted, and an output folder may be a stranger's."""
    return [root / name for name in names if is_inner_path(name)]


def mark_current(root: Path, study: str, stamp: str, written: Collection[Path], views: Iterable[Path]) -> None:
    """Of the copies in the runs' folders, which can fill gigabytes, only the sizes are kept."""
    files = dict.fromkeys(written, False) | {file: file.parent != view for view in views for file in view_files(view)}
    described = {os.path.relpath(file, root): _description(file, by_size) for file, by_size in files.items()}
    write_json(stamp_file(root, study), {"stamp": stamp, "written": _relative(root, written), "files": described})


def mark_stale(root: Path, study: str, to_be_written: Iterable[Path] = ()) -> None:
    note = read_note(stamp_file(root, study))
    written = sorted({*note.get("written", ()), *_relative(root, to_be_written)})
    write_json(stamp_file(root, study), note | {"stamp": None, "written": written})


def _relative(root: Path, files: Iterable[Path]) -> list[str]:
    return sorted(str(file.relative_to(root)) for file in files)


def stamp_file(root: Path, study: str) -> Path:
    return root / ".workflow" / "stamps" / f"{study}.json"


def scores_file(root: Path, study: str) -> Path:
    return root / ".workflow" / "scores" / f"{study}.json"


def _description(file: Path, by_size: bool) -> str | int | None:
    return size_of(file) if by_size else file_digest(file) if file.is_file() else None


@cache
def _report_code(family: str) -> list[str]:
    modules = (__file__, metrics.__file__, inspect.getfile(import_object(families()[family].reporter)))
    files = (file for module in modules for file in sorted(Path(module).parent.rglob("*")))
    return [version("sacrebleu"), *(file_digest(file) for file in files if file.suffix in (".py", ".html"))]
