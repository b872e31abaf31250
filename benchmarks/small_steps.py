"""What many small steps cost. docs/performance.md has the figures.

.venv/bin/python benchmarks/small_steps.py --mnist FOLDER [--mammoth CHECKOUT] [PART ...]
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SEEDS = 10
Figures = dict[str, float]


def timed(folder: Path, cores: int, *command: object) -> float:
    """Seconds on the clock. It is held to so many cores, so with one that also bounds its CPU time."""
    chosen = ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))
    started, words = time.monotonic(), ["taskset", "--cpu-list", chosen, *map(str, command)]
    done = subprocess.run(words, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return time.monotonic() - started


def workflow(folder: Path, cores: int, study: dict[str, object] | None = None) -> float:
    config = {"use_gpu": False, "run": ["s"], "studies": {"s": study}} if study else {}
    (folder / "study.json").write_text(json.dumps(config | {"output": "results"}))
    options = ["--snakefile", ROOT / "Snakefile", "--cores", cores, "--configfile", "study.json"]
    return timed(folder, cores, sys.executable, "-m", "snakemake", "all_tables", *options)


def der_pp(folder: Path, given: argparse.Namespace) -> Figures:
    shutil.copytree(given.mnist, folder / "results/data/mnist")
    study = {"recipe": "mlp_mnist", "dataset": "mnist", "methods": ["der_pp"], "orders": {"o": "split5"}}
    found = {"cl_core_s": workflow(folder, 1, study | {"seeds": list(range(SEEDS))})}
    found["plain_s"] = timed(folder, 1, sys.executable, ROOT / "benchmarks/plain_der_pp.py", given.mnist, SEEDS)
    if given.mammoth:
        options = ["--model", "derpp", "--dataset", "seq-mnist", "--buffer_size", 200, "--load_best_args"]
        found["mammoth_one_seed_s"] = timed(given.mammoth, 1, sys.executable, "-m", "utils.main", *options)
    return found


def many_steps(folder: Path, given: argparse.Namespace) -> Figures:
    """A step's own cost is all that passes between the end of one step's work and the start of the next one's."""
    study = {"recipe": "mlp_mnist", "dataset": "digits", "methods": ["finetune"], "orders": {"o": "split5"}}
    study |= {
        "settings": {"train_per_class": 10, "eval_per_class": 5, "width": 8},
        "seeds": list(range(given.steps // 10)),
    }
    found = {"first_run_s": workflow(folder, 1, study)}
    records = [json.loads(file.read_text()) for file in folder.glob("results/store/*/*/step.json")]
    first, *rest = sorted((x for x in records if x["kind"] != "prepare_images"), key=lambda x: x["finished"])
    own = rest[-1]["finished"] - first["finished"] - sum(x["seconds"] for x in rest)
    found |= {"steps": len(records), "own_ms_per_step": 1000 * own / len(rest)}
    return found | {
        "work_ms_per_step": 1000 * sum(x["seconds"] for x in rest) / len(rest),
        "again_s": workflow(folder, 1, study),
    }


def quickstart(folder: Path, given: argparse.Namespace) -> Figures:
    return {"two_cores_s": workflow(folder, 2)}


PARTS = {part.__name__: part for part in (der_pp, many_steps, quickstart)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS, help=", ".join(PARTS))
    parser.add_argument("--mnist", type=lambda x: Path(x).absolute(), help="the folder of its four packed files")
    parser.add_argument("--mammoth", type=Path, help="a checkout of its commit 6a37124, with MNIST in data/")
    parser.add_argument("--steps", type=int, default=5000)
    given = parser.parse_args()
    for name in given.parts:
        with tempfile.TemporaryDirectory() as temporary:
            figures = PARTS[name](Path(temporary), given)
        print(json.dumps({"part": name} | {key: round(x, 1) for key, x in figures.items()}), flush=True)
