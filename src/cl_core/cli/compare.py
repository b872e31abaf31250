"""The command that sets a new model beside the one that it is to replace."""

import argparse
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import fmean

from tabulate import tabulate

from cl_core.cli.models import note, warnings_as_notes
from cl_core.errors import UserError
from cl_core.files import write_text
from cl_core.report.tables.render import csv_text
from cl_core.use import comparing
from cl_core.use.family import Reading, tools_of
from cl_core.use.finished import FinishedRun

FLIPS_SHOWN = 30
LONGEST_CELL = 70


def compare(arguments: argparse.Namespace) -> None:
    """Compare a new model with an old one on labelled data.

    The command prints both models' accuracy on each class, the inputs whose answer has changed, and the time per input.
    With --max-drop it can serve as a check before a release.
    """
    old, new, limit = FinishedRun(arguments.old, None), FinishedRun(arguments.new, None), arguments.max_drop
    if old.family != new.family:
        one, other = sorted((old.family, new.family), key=lambda family: family.name)
        raise UserError(
            f"one of these runs is for {one.subject}, and the other for {other.subject}. Compare runs of one family."
        )
    if limit is not None and not (math.isfinite(limit) and limit >= 0):
        raise UserError("--max-drop is in percentage points of accuracy. Give a number from 0 to 100.")
    if arguments.flips and arguments.flips.exists():
        raise UserError(f"{arguments.flips} exists, and nothing is overwritten. Choose another file for --flips.")
    tools = tools_of(new.family)
    items = tools.read_labelled(new, arguments.data, arguments.label, Reading(arguments.column, arguments.task, note))
    before, after = (tools.predictor(run, arguments.device, None) for run in (old, new))
    with warnings_as_notes():
        found = comparing.compare(before, after, items, arguments.task)
    print(_classes(found), _flips(flips := list(found.flips())), sep="\n\n", end="\n\n")
    print("Time per input: {:.2f} ms old, {:.2f} ms new.".format(*(1000 * x for x in found.seconds_per_input)))
    if arguments.flips:
        write_text(arguments.flips, csv_text(flips))
    for doubt in found.doubts():
        note(doubt)
    for name, run in (("old", old), ("new", new)):
        if count := tools.count_learned(run, items):
            note(f"the {name} model was trained on {count} of these {len(items)} inputs, so its score is too high.")
    if limit is not None:
        if fallen := found.fallen(limit):
            names = ", ".join(f"{x.label} ({x.new - x.old:+.1f})" for x in fallen)
            raise UserError(f"these old classes fell by more than {limit:g} points: {names}.")
        print(f"No old class in the data fell by more than {limit:g} points.")


def _classes(found: comparing.Comparison) -> str:
    overall = (100 * fmean(column) for column in zip(*found.are_right, strict=True))
    rows = [*found.classes, comparing.ClassChange("All inputs", len(found.items), next(overall), next(overall), True)]
    cells = (
        [x.label, x.count, f"{x.old:.1f}", f"{x.new:.1f}", f"{x.new - x.old:+.1f}", "new" * (not x.is_old)]
        for x in rows
    )
    return _table(cells, ["Class", "n", "Old", "New", "Change", ""], ["left", *["right"] * 4, "left"])


def _flips(flips: list[dict[str, str]]) -> str:
    if not flips:
        return "No answer flipped."
    counts = ", ".join(f"{n} {change}" for change, n in Counter(row["change"] for row in flips).items())
    rest = f" These are the first {FLIPS_SHOWN}, and --flips FILE writes all." * (len(flips) > FLIPS_SHOWN)
    table = _table((row.values() for row in flips[:FLIPS_SHOWN]), list(map(str.capitalize, flips[0])), None)
    return f"Flipped answers: {counts}.{rest}\n{table}"


def _table(rows: Iterable[Iterable[object]], columns: list[str], sides: Sequence[str] | None) -> str:
    def cell(value: object) -> str:
        text = "".join(x if x.isprintable() else " " for x in str(value))
        return text if len(text) <= LONGEST_CELL else f"{text[: LONGEST_CELL // 2]}...{text[3 - LONGEST_CELL // 2 :]}"

    return tabulate([list(map(cell, row)) for row in rows], columns, "plain", colalign=sides, disable_numparse=True)
