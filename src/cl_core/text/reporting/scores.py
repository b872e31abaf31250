"""A text task's score, from its predictions or from what was kept when those had to go."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from cl_core.bundle import COMMAND
from cl_core.errors import UserError
from cl_core.files import read_jsonl
from cl_core.metrics.identity import is_users_metric, metric_code
from cl_core.metrics.text import metric_name, score
from cl_core.report.family import TaskScore
from cl_core.report.scores.kept import UNKNOWN_CODE, KeptScores, kept_scores
from cl_core.report.scores.results import Row
from cl_core.store.records import Record


def rows_by_task(file: Path) -> dict[str, list[Row]]:
    found: dict[str, list[Row]] = {}
    for row in read_jsonl(file):
        found.setdefault(row["task"], []).append(row)
    return found


def can_be_scored(rows: Sequence[Row]) -> bool:
    """A prediction is None where it repeated training data that had to go."""
    return bool(rows) and all(row["prediction"] is not None for row in rows)


def score_text(metric: str, rows: Sequence[Row]) -> TaskScore:
    predictions, references, inputs = ([row.get(x, "") for row in rows] for x in ("prediction", "references", "input"))
    value = score(metric, predictions, references, inputs)
    commonest = max(Counter(row["references"][0] for row in rows).values())
    return TaskScore(metric, len(rows), value, 100 * commonest / len(rows))


def scores_to_keep(metrics: Iterable[str], rows: Sequence[Row]) -> KeptScores:
    scores = (score_text(metric, rows) for metric in metrics)
    return {
        metric_name(x.metric): {
            "n_items": x.n_items,
            "score": x.score,
            "chance": x.chance,
            "code": metric_code(x.metric),
        }
        for x in scores
    }


def kept_score(record: Record, task: str, metric: str, checks_code: bool) -> TaskScore:
    if not (by_name := kept_scores(record, task)):
        return TaskScore(metric, 0, None)
    redo = f"If you have the data and the models, run `{COMMAND} redo {record['kind']}` and then the study."
    if not (kept := by_name.get(metric_name(metric))):
        raise UserError(
            f"the predictions for {task} were forgotten or left out of a pack, so its `metric` must be one of: "
            f"{', '.join(by_name)}. {redo}"
        )
    if checks_code and "code" in kept and is_users_metric(metric) and kept["code"] != metric_code(metric):
        source = "code that is not known to be" if kept["code"] == UNKNOWN_CODE else "other code than"
        raise UserError(
            f"the predictions for {task} were forgotten or left out of a pack, and their kept scores come from "
            f"{source} your {metric}. Go back to that code, or choose another `metric`. {redo}"
        )
    return TaskScore(metric, kept["n_items"], kept["score"], kept["chance"])
