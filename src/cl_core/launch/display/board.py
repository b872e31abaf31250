"""The state of a running workflow: what is done, running and failed, the latest scores, and the time left."""

import re
import time
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from statistics import fmean
from threading import RLock

from cl_core.jobs.heartbeat import read_heartbeat
from cl_core.jobs.logs import messages
from cl_core.launch.planned import PlannedAgenda
from cl_core.plan.cost.effort import CPU, GPU
from cl_core.plan.cost.estimates import Estimates, span
from cl_core.plan.model import Run, StudyPlan
from cl_core.report.scores.scoring import Scorer


@dataclass(frozen=True)
class Running:
    job: str
    since: float = field(default_factory=time.time)


@dataclass(frozen=True)
class Failure:
    cause: str
    logs: list[str]


@dataclass(frozen=True)
class Latest:
    study: str
    run: str
    tasks: str
    score: str


class Board:
    """Snakemake's thread changes it while the view's reads it, so both hold `lock`."""

    def __init__(self, agenda: PlannedAgenda) -> None:
        self.agenda, self.lock, self.started = agenda, RLock(), time.monotonic()
        self.steps = agenda.scheduled()
        self.studies = {x: agenda.steps_for([x]) & self.steps for x in agenda.studies if x in (agenda.asked or [x])}
        self.jobs: dict[int, str] = {}
        self.running: dict[int, Running] = {}
        self.done: set[str] = set()
        self.failures: dict[str, Failure] = {}
        self.notices: dict[str, str] = {}
        """What jobs have said that must be seen, by its first words."""
        self._busy_seconds = 0.0
        self._latest: dict[tuple[str, int], tuple[Run, int, str] | Latest] = {}
        self._scored_by: dict[str, list[tuple[str, Run, int]]] = {}
        for name, study in agenda.plan.studies.items():
            for run in study.runs if name in self.studies else ():
                # Until a point of a sweep is picked, its test scores stay unseen.
                for learned, step in run.selection or run.evaluations:
                    self._scored_by.setdefault(step, []).append((name, run, learned))

    @cached_property
    def estimates(self) -> Estimates:
        return Estimates(self.agenda.plan)

    def start(self, number: int, rule: str, key: str) -> None:
        with self.lock:
            self.jobs[number] = f"{rule}/{key}" if key else rule
            self.running[number] = Running(self.jobs[number])

    def finish(self, number: int) -> None:
        with self.lock:
            if not (ended := self.running.pop(number, None)):
                return
            self.failures.pop(ended.job, None)
            for message in messages(Path(self.agenda.log(ended.job))):
                if "running on the CPU" in message or (message.startswith("warning") and ended.job not in self.steps):
                    self.notices.setdefault(message[:60], re.sub("^warning", "Warning", message))
            if ended.job in self.steps:
                self.done.add(ended.job)
                self._busy_seconds += time.time() - ended.since
                self.estimates.learn_from(self.agenda.plan.steps[ended.job])
            for study, run, learned in self._scored_by.get(ended.job, ()):
                self._note_score(study, run, learned, ended.job)

    def _note_score(self, study: str, run: Run, learned: int, step: str) -> None:
        """Evaluations may finish out of order."""
        later = (x for n, x in run.selection or run.evaluations if n > learned)
        if self.done.isdisjoint(later):
            self._latest.pop((study, id(run)), None)
            self._latest[study, id(run)] = run, learned, step

    def fail(self, number: int, message: str, logs: list[str]) -> str:
        """Returns a line for now. `message` is Snakemake's, or the scheduler's."""
        with self.lock:
            self.running.pop(number, None)
            job = self.jobs.get(number, "a job")
            said = [x for x in messages(Path(self.agenda.log(job))) if x.startswith("error: ")]
            killed = (
                "The job ended without an error message, so it was probably killed, perhaps because memory or time "
                "ran out."
            )
            cause = said[-1].removeprefix("error: ") if said else " ".join(message.split()) or killed
            is_new = all(other.cause != cause for other in self.failures.values())
            self.failures[job] = Failure(cause, [log for log in logs if Path(log).exists()] or logs)
            return f"Failed: {job}: {cause}" * is_new

    def latest(self, count: int) -> list[Latest]:
        """The runs that were scored last. They are scored only now, since most of a large study is never shown."""
        shown = []
        for key in list(self._latest)[-count:] if count > 0 else ():
            if not isinstance(entry := self._latest[key], Latest):
                entry = self._latest[key] = self._score(self.agenda.plan.studies[key[0]], *entry)
            shown.append(entry)
        return shown

    def _score(self, study: StudyPlan, run: Run, learned: int, step: str) -> Latest:
        score = "-"
        # A fault here, as in a user's metric, is for the job that scores the study to report.
        with suppress(Exception):
            scorer = Scorer(self.agenda.store, study)
            scores = [scorer.reporter.score(step, task, run).score for task in list(run.tasks)[:learned]]
            score = f"{fmean(x for x in scores if x is not None):.1f}" + " on validation data" * bool(run.selection)
        name = f"{study.shown(run.method)}, {study.shown(run.order)}, seed {run.seed}"
        return Latest(study.name, name, f"{learned}/{len(run.tasks)}", score)

    def heartbeat(self, running: Running) -> dict[str, str]:
        return read_heartbeat(self.agenda.work, running.job)

    def time_left(self) -> str:
        heartbeats = {x.job: self.heartbeat(x) for x in self.running.values() if x.job in self.steps}
        devices = [heartbeat["device"] for heartbeat in heartbeats.values() if "device" in heartbeat]
        rate = self.estimates.rate or (devices and (CPU if set(devices) == {"cpu"} else GPU))
        if not rate:
            return ""
        left = sum(
            self.estimates.seconds(self.agenda.plan.steps[step], rate)
            * (1 - float(heartbeats.get(step, {}).get("share", 0)))
            for step in self.steps - self.done - self.failures.keys()
        )
        busy = self._busy_seconds + sum(time.time() - x.since for x in self.running.values())
        return f"about {span(left / max(1, busy / self.elapsed, len(heartbeats) * (not self.done)))} left"

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self.started

    def headline(self) -> str:
        parts = [f"{len(self.done)}/{len(self.steps)} steps in {span(self.elapsed)}"]
        parts += [f"{len(self.failures)} failed"] * bool(self.failures)
        return ", ".join(filter(None, [*parts, self.time_left() if self.done != self.steps else ""]))
