"""Times cl-core beside a plain version of the same work. docs/explanation/performance.md has the figures.

.venv/bin/python benchmarks/run.py --json speed.json
"""

import argparse
import json
import os
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import torch
from speed import text_cases, vision_cases
from speed.bench import Bench
from speed.timing import measure

from cl_core.errors import UserError
from cl_core.jobs.devices import tune_cpu

CASES = {
    "encoder_step": vision_cases.encoder_step,
    "decoder_step": vision_cases.decoder_step,
    "pcgr_step": text_cases.pcgr_step,
    "generation": text_cases.generation,
    "prototype_update": vision_cases.prototype_update,
    "vision_study": vision_cases.vision_study,
}


def main() -> None:
    parser = argparse.ArgumentParser(description="Time cl-core beside a plain version.")
    parser.add_argument("--json", type=Path, required=True, metavar="FILE", help="where the results go")
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES), metavar="NAME")
    parser.add_argument("--data", type=Path, default=Path("results/data"), help="the folder of downloads")
    parser.add_argument("--offline", action="store_true", help="GPT-2's shape with random weights, on made-up text")
    parser.add_argument("--precision", choices=["fp32", "bf16"], default="fp32", help="ours; the plain one is fp32")
    parser.add_argument("--step-mode", choices=["auto", "eager", "recorded"], default="auto", help="ours")
    parser.add_argument("--rounds", type=int, help="per case (default: as many as fit in 20 minutes on two cores)")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    arguments = parser.parse_args()

    arguments.json.parent.mkdir(parents=True, exist_ok=True)
    device = "cuda:0" if torch.cuda.is_available() else "cpu"
    torch.set_num_threads(arguments.threads)
    tune_cpu()
    rows = []
    for name in arguments.only:
        with tempfile.TemporaryDirectory() as folder:
            bench = Bench(
                Path(folder), arguments.data, device, arguments.precision, arguments.offline, arguments.step_mode
            )
            case = CASES[name](bench)
            figures = measure(replace(case, rounds=arguments.rounds or case.rounds), device)
        rows.append({"name": name} | figures | {"precision": arguments.precision})
        shown = (f"{figures[x]:.3g} s {x[:-2]}" for x in ("plain_s", "eager_s", "ours_s", "goal_s") if figures.get(x))
        print(f"{name}: {', '.join(shown)}, {figures['speedup']:.2f}x", flush=True)
        arguments.json.write_text(json.dumps(rows, indent=1) + "\n")


if __name__ == "__main__":
    try:
        main()
    except (UserError, OSError) as error:
        sys.exit(f"Error: {error}")
