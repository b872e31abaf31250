"""The readable view of one run. It holds copies, so it can be sent to someone without the store."""

import re
import shutil
from functools import partial
from pathlib import Path

import yaml

from cl_core.deleting import delete_files, files_named
from cl_core.files import digest, write_json, write_text
from cl_core.metrics.identity import metric_code
from cl_core.metrics.text import metric_name
from cl_core.plan.model import Run
from cl_core.report.scores.scoring import ScoredRun, Scorer
from cl_core.store.records import FORMAT, kept_files
from cl_core.store.saved import History
from cl_core.store.steps import IMAGES, PREDICTIONS, SAMPLES

COPIED = {PREDICTIONS: "predictions", SAMPLES: "samples", IMAGES: "images"}


def run_folder(output: Path, study: str, run: Run) -> Path:
    # A swept value, such as a model's id, may hold a slash or be long.
    name = re.sub(r"[/\\\0]", "--", run.method)
    if name != run.method or len(name.encode()) > 200:
        name = f"{name.encode()[:190].decode(errors='ignore')}-{digest(run.method)[:6]}"
    return output / "runs" / study / run.order / name / f"seed{run.seed}"


def view_files(folder: Path) -> list[Path]:
    """Those that `write_run_view` may have put there."""
    copies = (files_named(folder / place, rf"step\d+\{Path(name).suffix}") for name, place in COPIED.items())
    return [*files_named(folder, r"settings\.yaml|run\.json"), *(file for files in copies for file in files)]


def write_run_view(folder: Path, run: Run, scored: ScoredRun, scorer: Scorer) -> None:
    delete_files(view_files(folder), folder)
    study = scorer.study
    settings = {"recipe": study.recipe, "method": run.method, "seed": run.seed, "split": study.split}
    settings |= {"tasks": run.tasks, "settings": study.methods[run.method].settings | run.decoding}
    write_text(folder / "settings.yaml", yaml.safe_dump(settings, sort_keys=False, allow_unicode=True))
    shown = ("seconds", "device", "threads", "code", "versions", "facts", "made_as")
    steps = {
        step: {name: value for name, value in record.items() if name in shown}
        for step, record in scored.records.items()
    }
    view = {"format": FORMAT, "metrics": scored.metrics, "warnings": scored.warnings, "steps": steps}
    view |= {"sacrebleu": scorer.reporter.signatures(run)}
    own_metrics = {} if study.runs_packed_code is False else run.own_metrics
    history = History(
        tasks=run.tasks | {task: metric_name(x) for task, x in run.metrics.items()},
        scores=[row | {"metric": metric_name(row["metric"])} for row in scored.scores],
        metric_code=run.history.get("metric_code", {}) | {task: metric_code(x) for task, x in own_metrics.items()},
        single_task={task: score for task, score in scorer.single_task_scores(run).items() if score is not None},
        train_seconds=scored.metrics["train_seconds"],
        critical_path_seconds=scored.metrics["critical_path_seconds"],
        train_flop=scored.metrics["train_flop"],
        replay_failed=scored.metrics["replay_failed"],
        labels=scorer.reporter.labels(run),
        answers=run.history.get("answers", {}) | run.answers,
        columns=run.history.get("columns", {}) | run.columns,
    )
    view |= {"history": history.model_dump(), "needs_old_data": study.methods[run.method].reads_old_data}
    view |= {"can_go_on": study.methods[run.method].carries_all_it_reads}
    view |= {"prototypes": run.prototypes, "steps_to_go_on": run.steps_to_go_on}
    write_json(folder / "run.json", view | {"store": str(scorer.store.root)})

    numbers = {step: number for number, step in run.evaluations}
    for step, record in scored.records.items():
        for file in COPIED.keys() & kept_files(record):
            number = numbers.get(step) or scorer.tasks_learned(step)
            target = folder / COPIED[file] / f"step{number}{Path(file).suffix}"
            target.parent.mkdir(exist_ok=True)
            copy = partial(scorer.reporter.copy_predictions, run) if file == PREDICTIONS else shutil.copyfile
            copy(scorer.store.file(step, file), target)
