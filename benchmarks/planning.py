"""Time and peak memory of a dry run of the paper studies, and of a part of them.

.venv/bin/python benchmarks/planning.py
"""

import json
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def measure(name: str, *config: str) -> None:
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as log:
        command = [ROOT / "bin/snakemake", "all_tables", "--dry-run", "--quiet", "rules", "--cores", "2"]
        command += ["--configfile", ROOT / "config/papers.yaml", "--config", "output=results", *config]
        started = time.monotonic()
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.monotonic() - started
        log.seek(0)
        text = log.read()
    outlook = re.search(r"([\d,]+) steps to run\. Disk: about ([\d,.]+)", text)
    if status or not outlook:
        raise SystemExit(text)
    figures = {"steps": outlook[1], "disk_gb": outlook[2], "wall_s": round(seconds, 1)}
    figures |= {"cpu_s": round(usage.ru_utime + usage.ru_stime, 1), "peak_mb": usage.ru_maxrss // 1024}
    print(json.dumps({"studies": name} | figures))


if __name__ == "__main__":
    measure("pdr_cifar100", "run=pdr_cifar100")
    measure("all")
