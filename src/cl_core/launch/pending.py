"""Which of a plan's steps are still to be made."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import cache
from typing import Literal

from cl_core.plan.model import Plan, Run, errors_name
from cl_core.store.steps import EXAMPLES, IMAGES, SAMPLES

SHOWN_IN_REPORTS = {EXAMPLES, IMAGES, SAMPLES}


class Pending:
    def __init__(self, plan: Plan, forced: Collection[str] = ()) -> None:
        """The `forced` steps count as missing."""
        self.plan, self.store = plan, plan.store
        self._is_whole = cache(lambda step: step not in forced and plan.store.has(plan.steps[step]))
        self._gaps = self._find_gaps()
        wanted = (x for study in plan.studies.values() for run in study.runs for x in self._needs(run))
        self.steps = plan.missing(wanted, self._is_whole)

    def behind(self, runs: Iterable[Run]) -> list[str]:
        """The pending steps that scoring these runs reads."""
        return [step for step in dict.fromkeys(x for run in runs for x in self._needs(run)) if step in self.steps]

    def all_behind(self, runs: Iterable[Run]) -> set[str]:
        """Those, and the pending steps that they wait for."""
        return set(self.plan.missing(self.behind(runs), self._is_whole))

    def _needs(self, run: Run) -> list[str]:
        return [step for leaf in self._leaves(run) for step in (leaf, *sorted(self._gaps[leaf]))]

    def _leaves(self, run: Run) -> list[str]:
        """Without the prototypes that a pack left out, where it kept all that a table needs of them."""

        def kept(step: str | None, what: Literal["derived", "packed"]) -> Collection[str]:
            return self.store.record(step).get(what, ()) if step and self.store.is_finished(step) else ()

        checks = [x for x in run.prototype_checks if errors_name(x[1]) not in kept(x[1][0], "derived")]
        final = None if kept(run.final_prototypes, "packed") else run.final_prototypes
        needed = set(replace(run, prototype_checks=checks, final_prototypes=final).leaves())
        return [step for step in run.leaves() if step in needed or not self.store.is_finished(step)]

    def _find_gaps(self) -> dict[str, frozenset[str]]:
        """For each step, those before it that were lost after a later one had finished. Reports read them too."""
        gaps: dict[str, frozenset[str]] = {}
        is_finished, is_reportable = {}, {}
        for name, step in self.plan.steps.items():
            is_finished[name] = step.is_stored and self.store.is_finished(name)
            is_reportable[name] = not step.is_reported or (is_finished[name] and not self._lacks_shown_file(name))
            parents = self.plan.parents(step)
            own = frozenset(x for x in parents if is_finished[name] and not is_reportable[x])
            gaps[name] = own.union(*(gaps[parent] for parent in parents))
        return gaps

    def _lacks_shown_file(self, step: str) -> bool:
        lost = set(self.store.lost_files(step, SHOWN_IN_REPORTS))
        return bool(lost.difference(self.store.record(step).get("forgotten", ())))
