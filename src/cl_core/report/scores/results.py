"""A scored study, and the part of it that one table or figure shows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean, stdev
from typing import Any

from cl_core.config.views import View
from cl_core.errors import UserError
from cl_core.plan.model import Run, StudyPlan
from cl_core.store.store import Store

Row = dict[str, Any]
ROW_KINDS = ("scores", "within", "runs", "probes", "single_task", "diagnostics", "warnings", "picks")


@dataclass(frozen=True)
class Results:
    study: StudyPlan
    store: Store
    rows: dict[str, list[Row]]
    """The rows of each CSV file, by its name."""

    @cached_property
    def _by_run(self) -> dict[tuple[object, ...], list[Row]]:
        found: dict[tuple[object, ...], list[Row]] = {}
        for kind, rows in self.rows.items():
            for row in rows:
                found.setdefault((kind, row.get("order"), row["method"], row.get("seed")), []).append(row)
        return found

    def rows_of(self, kind: str, run: Run) -> list[Row]:
        return self._by_run.get((kind, run.order, run.method, run.seed), [])

    def values_of(self, run: Run) -> Row:
        for row in self.rows_of("runs", run):
            return row
        raise UserError(
            f"the run {run.order}/{run.method}/seed{run.seed} has no scores, and a mean without it would mislead. Run "
            "the command again."
        )

    def runs(self, method: str, orders: Iterable[str] | None = None) -> list[Run]:
        return [run for run in self.study.runs if run.method == method and (orders is None or run.order in orders)]

    def narrowed(self, view: View) -> "Results":
        study = self.study
        bases = view.methods or dict.fromkeys(method.base for method in study.methods.values())
        methods = {name: x for base in bases for name, x in study.methods.items() if x.base == base}
        orders = view.orders or dict.fromkeys(run.order for run in study.runs)
        runs = [run for order in orders for method in methods for run in self.runs(method, [order])]
        return replace(self, study=with_runs(replace(study, methods=methods), runs))


def is_measured(study: StudyPlan, metric: str) -> bool:
    """Forward transfer needs its reference runs, which `fwt: false` leaves out."""
    return metric != "fwt" or any(run.single_task for run in study.runs)


def with_runs(study: StudyPlan, runs: list[Run]) -> StudyPlan:
    orders, methods = {run.order for run in runs}, {run.method for run in runs}
    groups = {name: [order for order in members if order in orders] for name, members in study.groups.items()}
    return replace(
        study,
        runs=runs,
        groups={name: members for name, members in groups.items() if members},
        methods={name: method for name, method in study.methods.items() if name in methods},
    )


def spread(values: Sequence[float | None]) -> Row:
    """Mean, sample standard deviation and n of the values that are defined."""
    defined = [value for value in values if value is not None]
    return {
        "mean": fmean(defined) if defined else None,
        "std": stdev(defined) if len(defined) > 1 else None,
        "n": len(defined),
    }
