"""Times whole commands, with every process that they start."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil

ROOT = Path(__file__).resolve().parents[2]
SECONDS_BETWEEN_LOOKS = 0.05


class Seconds(NamedTuple):
    clock: float
    cpu: float


def timed(folder: Path, cores: int, *command: object) -> Seconds:
    """Nobody waits for the warm process's jobs, so the system adds their time to no parent's. They are watched."""
    chosen = ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))
    started, words, cpu = time.monotonic(), ["taskset", "--cpu-list", chosen, *map(str, command)], {}
    with tempfile.TemporaryFile("w+") as output:
        first = psutil.Popen(words, cwd=folder, stdout=output, stderr=subprocess.STDOUT)
        while first.poll() is None:
            for process in (first, *first.children(recursive=True)):
                with suppress(psutil.NoSuchProcess):
                    cpu[process] = sum(process.cpu_times()[:2])
            time.sleep(SECONDS_BETWEEN_LOOKS)
        if first.returncode:
            output.seek(0)
            sys.exit(output.read())
    return Seconds(time.monotonic() - started, sum(cpu.values()))


def workflow(
    folder: Path, cores: int, study: dict[str, Any] | None = None, checkout: Path = ROOT, **keys: Any
) -> Seconds:
    """Of the study `s`, or else of the quickstart. `keys` are the config's other top-level ones."""
    config = {"use_gpu": False, "run": ["s"], "studies": {"s": study}} if study else {}
    (folder / "study.json").write_text(json.dumps(config | keys | {"output": "results"}))
    options = ["--cores", cores, "--configfile", "study.json"]
    return timed(folder, cores, checkout / "bin/snakemake", "all_tables", *options)
