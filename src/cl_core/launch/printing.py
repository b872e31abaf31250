"""What the workflow prints last."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TextIO

from cl_core.launch.display.handler import at_the_end
from cl_core.report.freshness import is_built


def print_tables(output: Path, studies: Sequence[str], stream: TextIO) -> None:
    at_the_end(partial(_print, output, studies, stream))


def _print(output: Path, studies: Sequence[str], stream: TextIO) -> None:
    for study in studies:
        folder = output / "tables" / study
        # A study may be out of date, if the target did not ask for it.
        if is_built(output, study):
            table = (folder / "summary.txt").read_text(encoding="utf-8")
            print(f"\n{table}Tables: {folder}  Runs: {output / 'runs' / study}", file=stream, flush=True)
    if studies and all(is_built(output, study) for study in studies) and (output / "report.html").exists():
        print(f"\nReport: {output / 'report.html'}", file=stream, flush=True)
