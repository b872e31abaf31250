"""Sends finished runs to trackers. A note per study says which have arrived, so none is sent twice or lost."""

import multiprocessing
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import yaml

from cl_core.config.trackers import Mlflow, Trackers, Wandb
from cl_core.files import digest, read_json, read_note, write_json
from cl_core.report.tracking.senders import SENDERS, Tracked


def is_sent(output: Path, study: str, trackers: Trackers) -> bool:
    return not any(_unsent(output, study, name, own) for name, own in trackers.chosen().items())


def send_study(output: Path, study: str, trackers: Trackers, say: Callable[[str], None]) -> None:
    """Each tracker works in a process of its own, which is ended if it hangs."""
    for name, own in trackers.chosen().items():
        unsent = _unsent(output, study, name, own)
        with multiprocessing.get_context("fork").Pool(1) as pool:
            for done, (identity, folder) in enumerate(unsent.items()):
                try:
                    run = _tracked(study, folder)
                    pool.apply_async(_send, (name, own, output.absolute(), run)).get(trackers.patience)
                except (multiprocessing.TimeoutError, RuntimeError) as error:
                    cause = str(error) or f"no answer in {trackers.patience} s"
                    left = len(unsent) - done
                    say(f"warning: {left} runs of {study} did not reach {name} ({cause}). The next command sends them.")
                    break
                write_json(_ledger(output, study), read_note(_ledger(output, study)) | {identity: name})


def _send(name: str, settings: Wandb | Mlflow, output: Path, run: Tracked) -> None:
    try:
        SENDERS[name](settings, output, run)
    except BaseException as error:  # The clients raise their own, which may not cross to another process.
        raise RuntimeError(f"{type(error).__name__}: {error!s:.200}") from None


def _unsent(output: Path, study: str, name: str, settings: Wandb | Mlflow) -> dict[str, Path]:
    sent, found = read_note(_ledger(output, study)), {}
    for file in sorted((output / "runs" / study).glob("*/*/seed*/run.json")):
        view = read_note(file)
        scores = view.get("history", {}).get("scores")
        steps = [record.get("made_as", step) for step, record in view.get("steps", {}).items()]
        found[digest([name, settings.model_dump(), file.parts[-4:], steps, scores])] = file.parent
    return {identity: folder for identity, folder in found.items() if identity not in sent}


def _ledger(output: Path, study: str) -> Path:
    return output / ".workflow" / "tracked" / f"{study}.json"


def _tracked(study: str, folder: Path) -> Tracked:
    view, given = read_json(folder / "run.json"), yaml.safe_load((folder / "settings.yaml").read_bytes())
    place = {"study": study, "order": folder.parts[-3]} | {x: given[x] for x in ("method", "seed", "recipe", "split")}
    series: dict[str, list[tuple[int, float]]] = {}
    for name, position, value in (*_scores(view["history"]["scores"]), *_curves(view["steps"])):
        series.setdefault(name, []).append((position or len(series.get(name, ())) + 1, value))
    results = {name: x for name, x in view["metrics"].items() if type(x) in (int, float)}
    return Tracked(study, "{method} {order} seed{seed}".format(**place), given["settings"] | place, results, series)


def _scores(rows: list[dict[str, Any]]) -> Iterator[tuple[str, int, float]]:
    """Against the number of tasks learned."""
    rows = [row for row in rows if row["score"] is not None]
    yield from ((f"score/{row['task']}", row["step"], row["score"]) for row in rows)
    for step in dict.fromkeys(row["step"] for row in rows):
        own = [row["score"] for row in rows if row["step"] == step]
        yield "mean_score", step, sum(own) / len(own)


def _curves(steps: dict[str, Any]) -> Iterator[tuple[str, int, float]]:
    """Against the epoch, counted on through all tasks."""
    for step, record in steps.items():
        for stage, curve in record["facts"].get("curves", {}).items():
            kind = step.partition("/")[0]
            yield from ((f"{kind}/{stage}/{term}", 0, value) for point in curve for term, value in point.items())
