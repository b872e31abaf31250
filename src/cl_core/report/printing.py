"""What the workflow prints last."""

from collections.abc import Iterable
from pathlib import Path
from typing import TextIO

from cl_core.report.freshness import stamp_file


def print_tables(output: Path, studies: Iterable[str], stream: TextIO) -> None:
    for study in studies:
        folder = output / "tables" / study
        # The stamp is missing for a study that is out of date, and that the target did not ask for.
        if stamp_file(output, study).exists():
            table = (folder / "summary.txt").read_text(encoding="utf-8")
            print(f"\n{table}Tables: {folder}\nRuns:   {output / 'runs' / study}", file=stream, flush=True)
