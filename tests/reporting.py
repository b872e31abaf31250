"""Made-up results, and the programs that a table or the report ends up in."""

import os
import re
import shutil
import subprocess

import pytest

from cl_core.report.scores.results import Results

COSTS = {"stored_bytes": 45e6, "train_seconds": 10, "critical_path_seconds": 6, "devices": "CPU", "shared_card": False}
COSTS |= {"peak_memory_bytes": 2.5e9, "parameters": 11_200_000}
COSTS |= {"trained_parameters": 1e6, "train_flop": 1e15, "inference_flop": 1e9}


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def results_with(study, score):
    rows = [
        {"order": run.order, "method": run.method, "seed": run.seed}
        | dict.fromkeys(["fwt", "bwt", "a_inc"])
        | dict.fromkeys(["ap", "a_last", "forgetting"], score(run))
        | COSTS
        for run in study.runs
    ]
    return Results(study, None, {"runs": rows})


def texts(table):
    return [[f"*{cell.text}*" if cell.bold else cell.text for cell in row] for row in table.rows]


def typeset(folder, body, options="twocolumn"):
    """Return the text of the PDF. Without graphicx, nothing can be scaled to fit."""
    start = rf"\documentclass[{options}]{{article}}\usepackage{{booktabs}}\extrafloats{{99}}\begin{{document}}Text."
    (folder / "paper.tex").write_text(f"{start}\n{body}" + r"\end{document}")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper"]
    for _ in range(2):
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
        assert done.returncode == 0, done.stdout[-2000:]
    assert not re.findall(r"Overfull.*|.*too large.*|.*multiply defined.*|.*undefined.*", done.stdout)
    return subprocess.check_output(["pdftotext", "paper.pdf", "-"], cwd=folder, text=True)


def in_browser(page, folder):
    """The document, once its scripts have run."""
    flags = ["--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking", "--disable-sync"]
    flags += ["--disable-component-update", "--disable-quic", f"--user-data-dir={folder}", "--window-size=1400,900"]
    flags += ["--no-sandbox"] * (os.geteuid() == 0)
    return subprocess.run(
        ["chromium", *flags, "--dump-dom", page.as_uri()], check=True, capture_output=True, text=True, timeout=120
    ).stdout
