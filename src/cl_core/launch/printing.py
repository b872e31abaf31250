"""What the workflow prints last."""

from cl_core.launch.agenda import Agenda
from cl_core.report.freshness import is_built


def print_tables(agenda: Agenda) -> None:
    # A study may be out of date, if the target did not ask for it.
    built, page = [study for study in agenda.studies if is_built(agenda.root, study)], agenda.root / "report.html"
    for study in built:
        folder = agenda.root / "tables" / study
        table = (folder / "summary.txt").read_text(encoding="utf-8")
        print(f"\n{table}Tables: {folder}  Runs: {agenda.output / 'runs' / study}", flush=True)
    if built and built == agenda.studies and page.exists():
        print(f"\nReport: {page}", flush=True)
