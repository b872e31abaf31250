"""Each class's or label's score when it was learned and at the end, and what it is mistaken for."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import product

from cl_core.config.views import ClassesTable
from cl_core.plan.model import Run
from cl_core.report.captions import notes, subject
from cl_core.report.family import Reporter, reporter_of
from cl_core.report.scores.results import Results, Row
from cl_core.report.tables.render import Cell, Table

NO_LABEL = "(another answer)"
ABOUT = (
    "A score is the percentage of a class's items that are classified correctly, over all seeds. The last column "
    "gives the commonest wrong answer after the last task, and the percentage of items that get it."
)


def classes_table(results: Results, name: str, view: ClassesTable) -> Table:
    study, data, rows, breaks = results.study, list[Row](), list[list[Cell]](), {}
    reporter, orders = reporter_of(study)(results.store, study), dict.fromkeys(run.order for run in study.runs)
    for order, method in product(orders, study.methods):
        own = [{"order": order, "method": method} | x for x in _rows(reporter, results.runs(method, [order]))]
        data += own
        if view.worst:
            own = sorted(own, key=lambda row: row["at_end"])[: view.worst]
        if own:
            breaks[len(rows)] = study.shown(method) + f", {study.shown(order)}" * (len(orders) > 1)
        for row in own:
            learned = "-" if row["when_learned"] is None else f"{row['when_learned']:.1f}"
            mistake = f"{row['mistaken_for']} ({row['mistaken_share']:.1f})" if row["mistaken_share"] else "-"
            rows.append(
                list(map(Cell, [row["class"], study.shown(row["task"]), learned, f"{row['at_end']:.1f}", mistake]))
            )
    columns = ["Class", "Task", "When learned", "At the end", "Mistaken for"]
    shown = f"Each method's classes are limited to the {view.worst} with the lowest final score." if view.worst else ""
    gone = "" if data else "The table is empty, because no predictions are stored for any task with labels."
    caption = view.caption or f"Scores by class {subject(study)}."
    return Table(name, caption, columns, "llrrl", rows, data, notes(study, ABOUT, shown, gone), breaks)


def _rows(reporter: Reporter, runs: list[Run]) -> Iterator[Row]:
    # The seeds of a shuffled order bring a class in different tasks.
    tasks, first, last = defaultdict(dict), defaultdict(Counter), defaultdict(Counter)  # type: ignore[var-annotated]
    for run in runs:
        steps = dict(run.evaluations)
        for number, task in enumerate(run.tasks, start=1):
            place = task if task in run.metrics else ""
            for label, counts in reporter.confusions(run.evaluations[-1][1], task, run).items():
                tasks[place, label][task] = None
                last[place, label] += counts
            for label, counts in reporter.confusions(steps[number], task, run).items() if number in steps else ():
                first[place, label] += counts
    for key, counts in last.items():
        label, before = key[1], first[key]
        wrong, count = next(((x, n) for x, n in counts.most_common() if x != label), ("", 0))
        yield {
            "task": ", ".join(tasks[key]),
            "class": label,
            "n_items": counts.total(),
            "when_learned": 100 * before[label] / before.total() if before else None,
            "at_end": 100 * counts[label] / counts.total(),
            "mistaken_for": NO_LABEL if wrong is None else wrong,
            "mistaken_share": 100 * count / counts.total(),
        }
