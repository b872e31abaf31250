"""How well predictors do with the task and without it, and what their probabilities are worth.

.venv/bin/python benchmarks/without_task.py RUN [RUN ...] [--inputs-of RUN]
"""

import argparse
import json
import time
from pathlib import Path

import pandas as pd

from cl_core.api import load_predictor


def figures(run: Path, inputs_of: Path) -> dict[str, float]:
    predictor = load_predictor(run)
    items = pd.read_json(inputs_of / f"predictions/step{len(predictor.names)}.jsonl", lines=True, dtype=False)
    wanted = items["references"].str[0]
    told = sum(
        (wanted[own.index] == predictor.predict(own["input"], task)).sum() for task, own in items.groupby("task")
    )
    started = time.perf_counter()
    best = predictor.rank(items["input"], k=1).assign(right=lambda x: x["label"] == wanted)
    seconds, tenths = time.perf_counter() - started, best.groupby((10 * best["probability"]).clip(upper=9).astype(int))
    return {
        "with_task": 100 * told / len(items),
        "without_task": 100 * best["right"].mean(),
        "mean_probability": 100 * best["probability"].mean(),
        "calibration_error": 100 * (tenths["right"].sum() - tenths["probability"].sum()).abs().sum() / len(items),
        "ms_per_input": 1000 * seconds / len(items),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path, nargs="+")
    parser.add_argument("--inputs-of", type=Path, help="a run that was scored on other data (default: each run's own)")
    given = parser.parse_args()
    for run in given.runs:
        print(run, json.dumps({name: round(x, 1) for name, x in figures(run, given.inputs_of or run).items()}))
