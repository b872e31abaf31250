"""The agenda of the process that plans: what it tells the user, and what it prepares before the first job."""

import atexit
import os
import secrets
import shutil
import sys
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict
from functools import cached_property
from pathlib import Path

from filelock import FileLock, Timeout

from cl_core.bundle import COMMAND
from cl_core.config.schema import Study
from cl_core.deleting import delete_files, delete_scratch
from cl_core.errors import UserError
from cl_core.files import write_text
from cl_core.jobs import warm
from cl_core.launch.agenda import STAGES, Agenda
from cl_core.launch.ahead import followers_of
from cl_core.launch.flags import CommandOptions
from cl_core.launch.hardware import declared_shortfalls, hardware_fault, spanning_note
from cl_core.launch.pending import Pending
from cl_core.launch.remaking import can_be_remade, to_redo
from cl_core.launch.specs import write_spec, write_steps
from cl_core.plan.cost.disk import bytes_needed
from cl_core.plan.cost.estimates import span
from cl_core.plan.model import SCRATCH_FOLDER, Plan, StudyPlan
from cl_core.report.foreign_files import files_in_the_way, files_of
from cl_core.report.freshness import is_current, mark_stale
from cl_core.report.page.whole import is_page_current
from cl_core.report.tracking.ledger import is_sent
from cl_core.store.fingerprint import code_fingerprint
from cl_core.store.retention import FINAL, claim, claim_parents
from cl_core.store.steps import AnyStep, known_kinds

OTHER_RULES = ("all_tables", "step", "tables", "score_study", "html_report", "track_study", STAGES)


def named_targets(studies: Mapping[str, Study | StudyPlan]) -> dict[str, str]:
    """Each name of a study, table or figure that can be a rule's, with its study. Ambiguous ones are left out."""
    names = [(name, study) for study, x in studies.items() for name in dict.fromkeys([study, *x.tables, *x.figures])]
    counts = Counter([*(name for name, _ in names), *known_kinds(), *OTHER_RULES])
    return {name: study for name, study in names if name.isidentifier() and counts[name] == 1}


class PlannedAgenda(Agenda):
    def __init__(self, plan: Plan, options: CommandOptions | None = None) -> None:
        super().__init__(plan.config.output / ".workflow" / "live" / secrets.token_hex(3))
        self.plan, self.store, self.studies = plan, plan.store, list(plan.studies)
        self.options = options or CommandOptions()
        self.root = next((study.root(self.output) for study in plan.studies.values()), self.output)
        self.forced: set[str] = set()
        for step in plan.steps.values():
            self.depths[step.id] = 1 + max((self.depths.get(parent, 0) for parent in step.roles.values()), default=0)
            is_named = self.options.forces_all or step.kind in self.options.forced
            if step.is_stored and (is_named or not self.forced.isdisjoint(step.roles.values())):
                self.forced.add(step.id)
        self._check_defaults()
        self.left = Pending(plan, self.forced)
        self.pending = self.left.steps
        outdated = {step.id for step in self.outdated()} - self.pending.keys()
        for study in plan.studies.values() if outdated else ():
            study.older_steps = len(outdated & plan.behind(x for run in study.runs for x in run.leaves()))
        studies = plan.studies.items()
        self.stale = [
            name for name, x in studies if self.left.behind(x.runs) or not is_current(self.root, self.store, x)
        ]
        self.asked: set[str] = set()
        """The studies whose scores Snakemake has been found to need, for the target that was named."""
        self.scheduled: Callable[[], set[str]] = lambda: set(self.pending)
        if self.options.touches and self.stale:
            raise UserError("--touch cannot make a step or a table, and no time stamp decides what runs. Leave it out.")
        if self.options.draws:
            self._show_finished()

    def _check_defaults(self) -> None:
        for step in (step for step in self.plan.steps.values() if self.store.is_finished(step.id)):
            if name := next(step.changed_defaults(self.store.record(step.id)["settings"]), None):
                raise UserError(
                    f"the default of `{name}` has changed since {step.id} was made, and cl-core does not compute "
                    "steps again when a default changes. Restore the old default, and set the new value in a recipe "
                    "or a study."
                )

    def _show_finished(self) -> None:
        """Every step becomes a job. Those that need not run get an old receipt, outside the output."""
        self.work, left = SCRATCH_FOLDER / f"drawn-{self.work.name}", self.pending
        self.left = Pending(self.plan, self.plan.steps)
        self.pending = self.left.steps
        done = [
            *(self.pending.keys() - left.keys()),
            *(f"score_study/{x}" for x in self.studies if x not in self.stale),
        ]
        for receipt in map(Path, map(self.receipt, done)):
            write_text(receipt, "")
            os.utime(receipt, (1, 1))
        atexit.register(delete_scratch, self.work.absolute())

    def step(self, step_id: str) -> AnyStep:
        return self.plan.steps[step_id]

    def steps_behind(self, study: str) -> list[str]:
        self.asked.add(study)
        return list(map(self.receipt, self.left.behind(self.plan.studies[study].runs)))

    def steps_for(self, studies: Iterable[str]) -> set[str]:
        return self.left.all_behind(run for study in studies for run in self.plan.studies[study].runs)

    def untracked(self, study: str | None = None) -> list[str]:
        trackers, names = self.plan.config.trackers, [study] if study else self.studies
        unsent = (name for name in names if name in self.stale or not is_sent(self.output, name, trackers))
        return [self.receipt(f"track_study/{name}") for name in unsent] if trackers.chosen() else []

    def scores_behind(self, study: str) -> list[str]:
        if study not in self.studies:
            sys.exit(f"The study {study!r} is not in `run`. Add it there.")
        receipt = self.receipt(f"score_study/{study}")
        return [self._news, receipt] if study in self.stale else [receipt] * self.options.draws

    def changes_behind_page(self) -> list[str]:
        return [] if not self.stale and is_page_current(self.root, self.studies) else [self._news]

    @cached_property
    def _news(self) -> str:
        """A new file. Snakemake leaves an existing output alone if an input is only missing, so one must be newer."""
        file = SCRATCH_FOLDER / f"planned-{self.work.name}"
        write_text(file, self.work.name)
        atexit.register(delete_files, [file.absolute()])
        return str(file)

    def named_targets(self) -> dict[str, str]:
        return named_targets(self.plan.studies)

    def stages(self) -> list[str]:
        return [self.receipt(name) for name, step in self.pending.items() if step.kind in self.options.targets]

    def outdated(self) -> list[AnyStep]:
        """Finished steps whose code has changed since."""
        finished = (step for step in self.plan.steps.values() if self.store.is_finished(step.id))
        return [step for step in finished if self.store.record(step.id)["code"] != code_fingerprint(step)]

    def obstacles(self, steps: Collection[str]) -> list[str]:
        found = [why for step, why in self.plan.obstacles.items() if step in steps]
        return list(dict.fromkeys(found + declared_shortfalls(self.plan.steps[step] for step in steps)))

    def warnings(self) -> list[str]:
        warnings = [f"{study.name}: {note}" for study in self.plan.studies.values() for note in study.notes]
        if outdated := self.outdated():
            kinds, can = Counter(step.kind for step in outdated), can_be_remade(self.store, lambda: self.plan)
            advice = f" To make them again, run `{COMMAND} redo --outdated` with the same --configfile."
            warnings.append(
                f"The code has changed since these steps were made: {', '.join(f'{n} {x}' for x, n in kinds.items())}. "
                f"They are kept.{advice if all(can(step.id) for step in outdated) else ''}"
            )
        for step in () if self.options.draws else self.pending:
            if step in self.plan.obstacles or step in self.forced:
                continue
            if self.store.is_finished(step):
                lost = ", ".join(self.store.lost_files(step))
                warnings.append(
                    f"{step} is needed, and its {lost} was pruned, forgotten or cut short. It will be made again."
                )
            elif self.store.own_files(step):
                warnings.append(f"the record of {step} is damaged. The step will be set aside and made again.")
        return self.plan.notes + warnings + spanning_note(self.pending.values()) + self.obstacles(self.pending)

    def outlook(self, steps: Collection[AnyStep]) -> str:
        return f"{len(steps):,} step{'s' * (len(steps) > 1)} to run. Disk: {self.disk_outlook(steps)}"

    def disk_outlook(self, steps: Iterable[AnyStep]) -> str:
        existing = next(folder for folder in (self.store.root, *self.store.root.parents) if folder.exists())
        needed, free = bytes_needed(self.plan, steps) / 1e9, shutil.disk_usage(existing).free / 1e9
        advice = " See `keep_checkpoints` and `store` in docs/how-to/run.md." if needed > free else ""
        size = f"about {needed:,.1f}" if needed >= 0.1 else "under 0.1"
        return f"{size} GB needed, {free:,.0f} GB free.{advice}"

    def start(self, local: bool) -> None:
        """Called just before the first job, and never in a dry run."""
        wanted = self.scheduled()
        if obstacles := self.obstacles(wanted):
            sys.exit(f"Error: {obstacles[0]}")
        if file := next(files_in_the_way(self.root, self.plan.studies.values()), None):
            sys.exit(f"Error: {file} would be overwritten, and cl-core did not write it. Move it, or change `output`.")
        if fault := hardware_fault([self.pending[step] for step in wanted], self.plan.config.use_gpu, local):
            sys.exit(f"Error: {fault}")
        try:
            self._delete_forced(wanted)
            self.prepare(local)
        except OSError as error:
            sys.exit(f"Error: cannot write {error.filename} ({error.strerror}). Choose another `output` or `store`.")
        with_torch = [step for step in self.pending.values() if step.uses_torch]
        if local and len(with_torch) > 1:
            alike = {(step.kind, code_fingerprint(step)): self.spec(step.id) for step in with_torch}
            self._warm = warm.start("cl_core.launch.specs:preload", *alike.values())

    def _delete_forced(self, wanted: set[str]) -> None:
        if not (finished := list(filter(self.store.is_finished, self.forced & wanted))):
            return
        if self.options.forces_all:
            sys.exit(
                f"Error: --forceall would delete {len(finished):,} finished steps, which took "
                f"{span(sum(self.store.record(x)['seconds'] for x in finished))}. If you mean that, name the rules "
                "with --forcerun. `--forcerun tables` only writes the tables again."
            )
        doomed, lost = to_redo(self.store, lambda: self.plan, finished)
        if lost:
            sys.exit(
                f"Error: {lost[0]} would be deleted too, and this config cannot make it again. Nothing was deleted."
            )
        self.store.upgrade()
        for step in doomed:
            self.store.remove(step)

    def prepare(self, local: bool) -> None:
        self._hold_work_folder()
        # Tables can be made from a store that is read-only.
        with suppress(*(() if self.pending else (OSError,))):
            self.store.upgrade()
            for saved in self.plan.saved.values():
                saved.copy_into(self.store)
            self.plan.known.write()
            for model in self.plan.final_models():
                claim(self.store, model, FINAL)
        for step in self.pending.values():
            claim_parents(self.store, step)
        others = (step for name, step in self.plan.steps.items() if name not in self.pending)
        write_steps(
            self.work,
            self.store,
            self.pending.values(),
            others,
            followers_of(self.plan, self.scheduled()) if local else {},
        )
        # For every study, since --forceall also runs the jobs of those that are up to date.
        for name, study in self.plan.studies.items():
            content: dict[str, object] = {"output": str(self.output), "study": asdict(study), "is_local": local}
            content["trackers"] = self.plan.config.trackers.model_dump(mode="json")
            write_spec(self.work, f"score_study/{name}", self.store, content)
        for name in self.stale:
            mark_stale(self.root, name, files_of(self.root, self.plan.studies[name]))

    def _hold_work_folder(self) -> None:
        """Also clears those of workflows that were killed, whose locks the system has released."""
        self.work.parent.mkdir(parents=True, exist_ok=True)
        own = FileLock(self.work.with_suffix(".lock"))
        own.acquire()
        for folder in self.work.parent.glob("[0-9a-f]" * len(self.work.name) + "/"):
            with suppress(Timeout), FileLock(folder.with_suffix(".lock"), timeout=0):
                _clear(folder)
        atexit.register(own.release)
        atexit.register(_clear, self.work.absolute())


def _clear(work: Path) -> None:
    delete_scratch(work)
    delete_files([work.with_suffix(".lock")])
