"""How far the choice of test examples moves a difference in AP. It says nothing of how far another seed would.

.venv/bin/python benchmarks/item_intervals.py results/runs/pcgr_on_a_cpu/six pcgr pcgr_no_pse pcgr_no_prototype
"""

import sys
from pathlib import Path

import numpy as np
from scipy import stats

from cl_core.files import read_json
from cl_core.text.reporting.scores import rows_by_task, score_text

GROUPS = 16


def averages(run: Path) -> np.ndarray:
    """The run's AP on all examples, and then without each group of them in turn."""
    metrics = read_json(run / "run.json")["history"]["tasks"]
    rows = rows_by_task(run / "predictions" / f"step{len(metrics)}.jsonl")

    def without(group: int | None) -> float:
        kept = {task: [x for at, x in enumerate(own) if at % GROUPS != group] for task, own in rows.items()}
        return np.mean([score_text(metrics[task], own).score for task, own in kept.items()])

    return np.array([without(group) for group in (None, *range(GROUPS))])


if __name__ == "__main__":
    order, baseline, *others = sys.argv[1:]
    reference = averages(Path(order, baseline, "seed0"))
    for method in others:
        difference, *jackknifed = averages(Path(order, method, "seed0")) - reference
        margin = stats.t.ppf(0.975, GROUPS - 1) * np.sqrt((GROUPS - 1) * np.var(jackknifed))
        print(f"{method}: {difference:+.1f} ({difference - margin:+.1f} to {difference + margin:+.1f})")
