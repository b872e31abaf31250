"""A family that src/ knows nothing of plans, trains, resumes, scores and reaches the report."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from support import ROOT, read_csv, write_csv

HERE = Path(__file__).parent
XS = (-1, 1)
LINES = {"rising": (2, 1), "falling": (-2, 1)}
STOPPING = """
import os, signal
from pathlib import Path
from regression.training import Line


class Stopping(Line):
    def loss(self, rows, start):
        with Path("calls").open("a") as file:
            file.write("x")
        if Path("calls").stat().st_size == 150:
            os.kill(os.getpid(), signal.SIGTERM)
        return super().loss(rows, start)
"""


@pytest.fixture
def folder(tmp_path):
    """A study folder, in which the family is installed and has a plug-in that is stopped once."""
    (installed := tmp_path / "regression-1.dist-info").mkdir()
    (installed / "METADATA").write_text("Name: regression\nVersion: 1\n")
    (installed / "entry_points.txt").write_text("[cl_core.families]\nregression = regression.family:REGRESSION\n")
    (tmp_path / "lab").mkdir()
    (tmp_path / "lab/stopping.py").write_text(STOPPING)
    (tmp_path / "lab/methods.yaml").write_text("regression: {stopping: {doc: x, part: {class: lab.stopping.Stopping}}}")
    rows = [(task, split, x, a * x + b) for task, (a, b) in LINES.items() for split in ("train", "test") for x in XS]
    write_csv(tmp_path / "table.csv", rows, header=("task", "split", "x", "y"))
    study = {"recipe": "line", "orders": {"o": list(LINES)}, "methods": ["finetune", "pulled", "stopping"]}
    config = {"plugins": ["regression", "lab"], "use_gpu": False, "run": ["s"], "studies": {"s": study}}
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(config))
    files = (ROOT / "Snakefile", HERE / "regression/rules.smk")
    (tmp_path / "Snakefile").write_text("".join(f"include: {str(file)!r}\n" for file in files))
    (tmp_path / "config").symlink_to(ROOT / "config")
    return tmp_path


def test_a_third_family_reaches_its_tables_and_the_report(folder):
    command = [sys.executable, "-m", "snakemake", "all_tables", "--cores", "1", "--configfile", "study.yaml"]
    options = {"cwd": folder, "env": os.environ | {"PYTHONPATH": f"{HERE}:{folder}"}, "capture_output": True}
    stopped, resumed = (subprocess.run(command, text=True, **options) for _ in range(2))
    assert "The same command goes on from there" in stopped.stderr + stopped.stdout
    assert resumed.returncode == 0, resumed.stderr[-3000:]
    # Two tasks of 200 steps, of which none was taken twice.
    assert (folder / "calls").stat().st_size == 400

    # Finetune ends on the slope -2, and `pulled` half-way, on 0. R squared is 1 - (error of the slope / 2) ** 2.
    runs = {row["method"]: row for row in read_csv(folder / "results/tables/s/runs.csv")}
    for method, scores in {"finetune": (-300, 100), "stopping": (-300, 100), "pulled": (0, 0)}.items():
        assert float(runs[method]["ap"]) == pytest.approx(sum(scores) / 2, abs=0.01)
        assert float(runs[method]["forgetting"]) == pytest.approx(100 - scores[0], abs=0.01)
    assert "on 2 regression tasks" in (folder / "results/tables/s/summary.md").read_text()
    assert "The best AP is 0.0 for pulled" in (folder / "results/report.html").read_text().replace("-0.0", "0.0")


def test_it_takes_under_200_lines():
    files = [file for file in (HERE / "regression").iterdir() if file.is_file()]
    assert sum(len(file.read_text().splitlines()) for file in files) < 200
