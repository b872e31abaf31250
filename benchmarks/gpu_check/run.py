"""Runs the GPU tests, the benchmarks or a paper's cell within a time limit, and writes what it has so far."""

import argparse
import json
import math
import os
import signal
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from gpu_check.parts import MANIFEST, unpack

CARRY = Path(".carry")
LIBRARIES = CARRY / "libraries"
DATA = Path("results/data")
GOAL_SECONDS = {"quickstart": 60, "cifar100": 7 * 60, "pcgr": 15 * 60}
REPLAY_COUNTS = ("replays", "replays_checked", "replays_rejected")
SECONDS_TO_SAVE = 15
"""Between the request to stop, on which training saves its progress, and the kill."""


def cell_config(cell: str) -> list[Path]:
    return [] if cell == "quickstart" else [Path("benchmarks", "cells", f"{cell}.yaml")]


def run_until(deadline: float, command: Sequence[object], log: Path) -> dict[str, Any]:
    started = time.monotonic()
    if deadline <= started:
        return {"outcome": "out of time", "seconds": 0.0}
    with log.open("a") as file:
        process = subprocess.Popen(list(map(str, command)), stdout=file, stderr=file, start_new_session=True)
        try:
            outcome = "failed" if process.wait(None if math.isinf(deadline) else deadline - started) else "done"
        except subprocess.TimeoutExpired:
            outcome = "out of time"
        finally:
            seconds = time.monotonic() - started
            _stop(process)
    return {"outcome": outcome, "seconds": round(seconds, 1)}


def _stop(process: subprocess.Popen[bytes]) -> None:
    """The whole group, since jobs outlive Snakemake while they save."""
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGTERM)
        for _ in range(10 * SECONDS_TO_SAVE):
            time.sleep(0.1)
            process.poll()
            os.killpg(process.pid, 0)
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def run_cell(cell: str, overlays: Sequence[Path], deadline: float, out: Path) -> dict[str, Any]:
    """A further call goes on where this one stopped, and its time is added."""
    output = Path("results", "cells", cell)
    output.mkdir(parents=True, exist_ok=True)
    (places := output / "places.yaml").write_text(json.dumps({"output": str(output), "data": str(DATA)}))
    config = ["--configfile", *cell_config(cell), *overlays, places]
    snakemake = [sys.executable, "-m", "snakemake", "all_tables", "--cores", "all", "--resources", "gpu=4", *config]
    result = run_until(deadline, snakemake, out / f"{cell}.log")
    with (output / "seconds.txt").open("a+") as earlier:
        print(result["seconds"], file=earlier)
        earlier.seek(0)
        result |= {"seconds": round(sum(map(float, earlier)), 1), "goal_seconds": GOAL_SECONDS[cell]}
    records = [json.loads(file.read_bytes()) for file in output.glob("store/[!.]*/*/step.json")]
    seconds: dict[str, float] = {}
    for record in records:
        seconds[record["kind"]] = round(seconds.get(record["kind"], 0) + record["seconds"], 1)
    status = [sys.executable, "-m", "cl_core.cli", "status", "--table", *map(str, config)]
    return result | {
        "seconds_by_kind": seconds,
        "devices": sorted({record["device"] for record in records}),
        "step_modes": Counter(x["facts"]["step_mode"] for x in records if "step_mode" in x["facts"]),
        **{name: sum(x["facts"].get(name, 0) for x in records) for name in REPLAY_COUNTS},
        "warnings": sorted({warning for record in records for warning in record["warnings"]}),
        "status": subprocess.run(status, capture_output=True, text=True, check=False).stdout.splitlines(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="bin/gpu-check", description=__doc__, epilog="The rest goes to run.py.")
    choices = ["tests", "benchmarks", *GOAL_SECONDS]
    parser.add_argument("--run", nargs="+", choices=choices, default=choices[:2], help="default: tests benchmarks")
    parser.add_argument("--minutes", type=float, default=math.inf, help="for all of them. Stopping takes a little more")
    parser.add_argument("--configfile", type=Path, nargs="+", default=[], help="laid over a cell")
    arguments, for_benchmarks = parser.parse_known_args()
    if for_benchmarks and "benchmarks" not in arguments.run:
        parser.error(f"unrecognized arguments: {' '.join(for_benchmarks)}")
    deadline, out = time.monotonic() + 60 * arguments.minutes, Path(os.environ.get("OUT") or "results")
    if (CARRY / MANIFEST).exists():
        unpack(CARRY, Path(), LIBRARIES)
    paths = [Path("src").absolute(), LIBRARIES.absolute(), os.environ.get("PYTHONPATH", "")]
    os.environ |= {"PYTHONPATH": os.pathsep.join(map(str, filter(None, paths))), "PYTHONUNBUFFERED": "1"}
    out.mkdir(parents=True, exist_ok=True)

    commands: dict[str, list[object]] = {}
    for name in arguments.run:
        if name == "tests":
            commands[name] = [sys.executable, "-m", "pytest", "-v", "--tb=short", "tests/test_on_a_gpu.py"]
        elif name == "benchmarks":
            for precision in ("bf16", "fp32"):
                options = ["--offline", "--precision", precision, "--json", out / f"speed-{precision}.json"]
                commands[f"{name} {precision}"] = [sys.executable, "benchmarks/run.py", *options, *for_benchmarks]
        else:
            commands[name] = []
    results = {}
    for name, command in commands.items():
        log = out / f"{name.split()[0]}.log"
        results[name] = (
            run_until(deadline, command, log) if command else run_cell(name, arguments.configfile, deadline, out)
        )
        (out / "gpu-check.json").write_text(json.dumps(results, indent=1) + "\n")
        print(*(log.read_text(errors="replace").splitlines()[-15:] if log.exists() else []), sep="\n")
        print("{}: {outcome}, in {seconds} s\n".format(name, **results[name]), flush=True)
    sys.exit(any(result["outcome"] == "failed" for result in results.values()))


if __name__ == "__main__":
    main()
