"""Tells whether a study's tables show the runs that the config now asks for."""

from collections.abc import Iterable
from dataclasses import asdict
from functools import cache
from pathlib import Path

from cl_core.plan.model import StudyPlan
from cl_core.report.text_metrics import find_metric
from cl_core.runtime.files import digest, file_digest, read_json, write_json


def stamp_of(study: StudyPlan) -> str:
    metrics = {metric for run in study.runs for metric in run.tasks.values()} if study.family == "text" else set()
    return digest([asdict(study), _report_code(), {metric: find_metric(metric)[1] for metric in metrics}])


def is_current(output: Path, study: StudyPlan) -> bool:
    """The stamp lists what was written, so a deleted table or run view is noticed too."""
    file = stamp_file(output, study.name)
    stamp = read_json(file)["stamp"] if file.exists() else None
    return stamp == stamp_of(study) and all(path.exists() for path in written_before(output, study.name))


def is_built(output: Path, study: str) -> bool:
    file = stamp_file(output, study)
    return file.exists() and read_json(file)["stamp"] is not None


def written_before(output: Path, study: str) -> list[Path]:
    file = stamp_file(output, study)
    return [output / path for path in read_json(file)["written"]] if file.exists() else []


def mark_current(output: Path, study: StudyPlan, written: Iterable[Path]) -> None:
    paths = [str(path.relative_to(output)) for path in written]
    write_json(stamp_file(output, study.name), {"stamp": stamp_of(study), "written": paths})


def mark_stale(output: Path, study: str) -> None:
    if (file := stamp_file(output, study)).exists():
        write_json(file, read_json(file) | {"stamp": None})


def stamp_file(output: Path, study: str) -> Path:
    return output / ".workflow" / "stamps" / f"{study}.json"


@cache
def _report_code() -> list[str]:
    return [file_digest(file) for file in sorted(Path(__file__).parent.iterdir()) if file.suffix in (".py", ".html")]
