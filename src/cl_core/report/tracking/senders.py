"""One run, in the terms of Weights & Biases and of MLflow."""

import os
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from cl_core.config.trackers import Mlflow, Wandb


@dataclass(frozen=True)
class Tracked:
    study: str
    name: str
    settings: dict[str, Any]
    results: dict[str, float]
    series: dict[str, list[tuple[int, float]]]
    """Scores against the tasks learned, and losses against the epoch."""


def send_to_wandb(settings: Wandb, output: Path, run: Tracked) -> None:
    import wandb

    # No console, code or machine is recorded: the process that sends is not the one that trained.
    quiet = wandb.Settings(
        silent=True, console="off", disable_git=True, x_disable_stats=True, x_disable_meta=True, login_timeout=5
    )
    place: dict[str, Any] = {
        "project": settings.project,
        "entity": settings.entity,
        "mode": settings.mode,
        "dir": output,
    }
    with wandb.init(**place, group=run.study, name=run.name, config=run.settings, settings=quiet) as sent:
        rows: dict[tuple[str, int], dict[str, float]] = {}
        for name, points in run.series.items():
            axis = "tasks_learned" if name.startswith(("score/", "mean_score")) else "epoch"
            sent.define_metric(name := name.replace("*", "_"), step_metric=axis)
            for position, value in points:
                rows.setdefault((axis, position), {axis: position})[name] = value
        for key in sorted(rows):
            sent.log(rows[key])
        sent.summary.update(run.results)


def send_to_mlflow(settings: Mlflow, output: Path, run: Tracked) -> None:
    # Its client would otherwise try a server that is down for minutes.
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")
    from mlflow import MlflowClient
    from mlflow.entities import Metric, Param

    uri = settings.uri or os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{quote(str(output))}/mlflow.db"
    client, title, now = MlflowClient(uri), settings.experiment or run.study, int(1000 * time.time())
    known = client.get_experiment_by_name(title)
    sent = client.create_run(known.experiment_id if known else client.create_experiment(title), run_name=run.name)
    series = run.series | {name: [(0, value)] for name, value in run.results.items()}
    # MLflow takes a name as a path, and allows few signs in it.
    metrics = [Metric(re.sub(r"[^\w/ -]", "_", x), value, now, step) for x in series for step, value in series[x]]
    client.log_batch(sent.info.run_id, metrics, [Param(name, str(value)) for name, value in run.settings.items()])
    client.set_terminated(sent.info.run_id)


SENDERS: dict[str, Callable[[Any, Path, Tracked], None]] = {"wandb": send_to_wandb, "mlflow": send_to_mlflow}
