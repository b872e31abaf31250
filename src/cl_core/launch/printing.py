"""What the workflow prints last."""

from functools import partial
from typing import TextIO

from cl_core.launch.agenda import Agenda
from cl_core.launch.display.handler import at_the_end
from cl_core.report.freshness import is_built


def print_tables(agenda: Agenda, stream: TextIO) -> None:
    at_the_end(partial(_print, agenda, stream))


def _print(agenda: Agenda, stream: TextIO) -> None:
    # A study may be out of date, if the target did not ask for it.
    built, page = [study for study in agenda.studies if is_built(agenda.root, study)], agenda.root / "report.html"
    for study in built:
        folder = agenda.root / "tables" / study
        table = (folder / "summary.txt").read_text(encoding="utf-8")
        print(f"\n{table}Tables: {folder}  Runs: {agenda.output / 'runs' / study}", file=stream, flush=True)
    if built and built == agenda.studies and page.exists():
        print(f"\nReport: {page}", file=stream, flush=True)
