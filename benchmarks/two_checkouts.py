"""One study under this checkout and under another, at the same time. docs/explanation/performance.md has the figures.

.venv/bin/python benchmarks/two_checkouts.py OTHER_CHECKOUT {distilgpt2,pdr} [--help]
"""

import argparse
import json
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pandas as pd
import yaml
from speed.commands import ROOT, workflow


def distilgpt2() -> dict[str, Any]:
    settings = {"backbone": "distilbert/distilgpt2", "precision": "fp32", "train_examples": 320, "eval_examples": 8}
    settings |= {"epochs": 1}
    return {"recipe": "gpt2", "methods": ["finetune"], "orders": {"o": ["clinc"]}, "fwt": False, "settings": settings}


def pdr() -> dict[str, Any]:
    """The recipe is spelt out, since the other checkout may lack it.

    Rounding can decide whether a decoder needs a further round, so both take one.
    """
    recipe = yaml.safe_load((ROOT / "config/papers_cpu.yaml").read_text())["recipes"]["resnet18_cpu"]
    study = {"recipe": recipe.pop("base"), "dataset": "cifar100", "methods": ["pdr"], "orders": {"o": "cold10_1993"}}
    return study | {"settings": recipe | {"decoder_rounds": 1}}


STUDIES = {study.__name__: study for study in (distilgpt2, pdr)}


def measure(checkout: Path, given: argparse.Namespace) -> dict[str, Any]:
    study = STUDIES[given.study]() | {"stop_after": given.tasks}
    study["settings"] |= {"train_per_class": given.per_class} if given.per_class else {}
    own_images = {"cifar100": {"path": str(given.cifar100.absolute())}} if given.cifar100 else {}
    keys = {"data": str(given.data.absolute()), "datasets": own_images, "allow_failed_replay": True}
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        seconds = workflow(folder, 2, study, checkout, **keys)
        [run] = pd.read_csv(folder / "results/tables/s/runs.csv").to_dict("records")
    shown = {name: round(run[name], 1) for name in ("train_seconds", "ap", "a_last", "a_inc") if name in run}
    return {"checkout": str(checkout), "cpu_s_of_the_command": round(seconds.cpu, 1)} | shown


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path)
    parser.add_argument("study", choices=STUDIES)
    parser.add_argument("--tasks", type=int, help="learn only so many")
    parser.add_argument("--per-class", type=int, help="train on only so many images of each class")
    parser.add_argument("--data", type=Path, default=ROOT / "results/data", help="where downloads are kept")
    parser.add_argument("--cifar100", type=Path, help="its images as train/<class>/ and test/<class>/")
    given = parser.parse_args()
    with ThreadPoolExecutor() as pool:
        for figures in pool.map(lambda x: measure(x, given), (given.other.absolute(), ROOT)):
            print(json.dumps(figures))
