"""What many small steps cost. docs/explanation/performance.md has the figures.

.venv/bin/python benchmarks/small_steps.py --mnist FOLDER [--mammoth CHECKOUT] [PART ...]
"""

import argparse
import json
import shutil
import sys
import tempfile
from pathlib import Path

from speed.commands import ROOT, timed, workflow

SEEDS = 10
Figures = dict[str, float]


def der_pp(folder: Path, given: argparse.Namespace) -> Figures:
    shutil.copytree(given.mnist, folder / "results/data/mnist")
    study = {"recipe": "mlp_mnist", "dataset": "mnist", "methods": ["der_pp"], "orders": {"o": "split5"}}
    study |= {"seeds": list(range(SEEDS)), "settings": {"buffer_size": given.buffer, "replay_batch_size": given.draw}}
    plain = ROOT / "benchmarks/plain_der_pp.py", given.mnist, SEEDS, given.buffer, given.draw
    found = {
        "cl_core_cpu_s": workflow(folder, 2, study).cpu,
        "plain_cpu_s": timed(folder, 2, sys.executable, *plain).cpu,
    }
    if given.mammoth:
        options = ["--model", "derpp", "--dataset", "seq-mnist", "--buffer_size", 200, "--load_best_args"]
        found["mammoth_one_seed_s"] = timed(given.mammoth, 1, sys.executable, "-m", "utils.main", *options).cpu
    return found


def many_steps(folder: Path, given: argparse.Namespace) -> Figures:
    """A step's own cost is all that passes between the end of one step's work and the start of the next one's."""
    study = {"recipe": "mlp_mnist", "dataset": "digits", "methods": ["finetune"], "orders": {"o": "split5"}}
    study |= {
        "settings": {"train_per_class": 10, "eval_per_class": 5, "width": 8},
        "seeds": list(range(given.steps // 10)),
    }
    found = {"first_run_s": workflow(folder, 1, study).clock}
    records = [json.loads(file.read_text()) for file in folder.glob("results/store/*/*/step.json")]
    first, *rest = sorted((x for x in records if x["kind"] != "prepare_images"), key=lambda x: x["finished"])
    own = rest[-1]["finished"] - first["finished"] - sum(x["seconds"] for x in rest)
    found |= {"steps": len(records), "own_ms_per_step": 1000 * own / len(rest)}
    return found | {
        "work_ms_per_step": 1000 * sum(x["seconds"] for x in rest) / len(rest),
        "again_s": workflow(folder, 1, study).clock,
    }


def quickstart(folder: Path, given: argparse.Namespace) -> Figures:
    seconds = workflow(folder, 2)
    return {"two_cores_s": seconds.clock, "cpu_s": seconds.cpu}


PARTS = {part.__name__: part for part in (der_pp, many_steps, quickstart)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS, help=", ".join(PARTS))
    parser.add_argument("--mnist", type=lambda x: Path(x).absolute(), help="the folder of its four packed files")
    parser.add_argument("--mammoth", type=Path, help="a checkout of its commit 6a37124, with MNIST in data/")
    parser.add_argument("--buffer", type=int, default=200, help="DER++'s buffer")
    parser.add_argument("--draw", type=int, default=128, help="the images in each of its draws from that")
    parser.add_argument("--steps", type=int, default=5000)
    given = parser.parse_args()
    for name in given.parts:
        with tempfile.TemporaryDirectory() as temporary:
            figures = PARTS[name](Path(temporary), given)
        print(json.dumps({"part": name} | {key: round(x, 1) for key, x in figures.items()}), flush=True)
