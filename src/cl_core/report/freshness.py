"""Tells whether a study's tables show the runs that the config now asks for."""

from dataclasses import asdict
from functools import cache
from pathlib import Path

from cl_core.plan.model import StudyPlan
from cl_core.report.text_metrics import find_metric
from cl_core.runtime.files import digest, file_digest, write_text


def stamp_of(study: StudyPlan) -> str:
    metrics = {metric for run in study.runs for metric in run.tasks.values()} if study.family == "text" else set()
    return digest([asdict(study), _report_code(), {metric: find_metric(metric)[1] for metric in metrics}])


def is_current(output: Path, study: StudyPlan) -> bool:
    """The stamp lists what was written, so a deleted table or run view is noticed too."""
    file = stamp_file(output, study.name)
    if not file.exists():
        return False
    stamp, *written = file.read_text(encoding="utf-8").splitlines()
    return stamp == stamp_of(study) and all((output / path).exists() for path in written)


def mark_current(output: Path, study: StudyPlan) -> None:
    written = [*(output / "tables" / study.name).iterdir(), *(output / "runs" / study.name).glob("*/*/*")]
    lines = [stamp_of(study), *sorted(str(path.relative_to(output)) for path in written if path.name[0] != ".")]
    write_text(stamp_file(output, study.name), "\n".join(lines))


def mark_stale(output: Path, study: str) -> None:
    stamp_file(output, study).unlink(missing_ok=True)


def stamp_file(output: Path, study: str) -> Path:
    return output / ".workflow" / "stamps" / study


@cache
def _report_code() -> list[str]:
    return [file_digest(file) for file in sorted(Path(__file__).parent.glob("*.py"))]
