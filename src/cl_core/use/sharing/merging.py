"""Takes another store's steps into this one."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from cl_core import migrate
from cl_core.data.models import REVISION_FILE, hub_folder
from cl_core.errors import UserError
from cl_core.files import read_note
from cl_core.metrics.identity import is_users_metric
from cl_core.report.scores.commits import commits_of, downloaded_model
from cl_core.report.scores.kept import UNKNOWN_CODE, KeptScores
from cl_core.store.foreign import foreign_classes
from cl_core.store.records import OF_THIS_MACHINE, Lost, Record, kept_files
from cl_core.store.retention import FINAL, claim, is_claimed
from cl_core.store.steps import MEMORY, PREDICTIONS, Ref, kind_of, known_kinds
from cl_core.store.store import Store
from cl_core.use.sharing.contents import STORE


def store_in(folder: Path) -> Store:
    for root in (folder / "store", folder / STORE, folder / "results" / "store", folder):
        if (
            any(any(root.glob(f"{kind}/*/")) for kind in known_kinds())
            and (store := migrate.open_store(root.absolute())).folders()
        ):
            return store
    raise UserError(f"{folder} holds no steps. Name an output folder, a store or a pack.")


@dataclass
class Merging:
    own: Store
    theirs: Store
    data_folder: Path
    import_paths: Sequence[str]
    """Where the plug-ins lie on this machine."""
    taken: list[str] = field(default_factory=list)
    same: list[str] = field(default_factory=list)
    refused: dict[str, str] = field(default_factory=dict)
    """Each with the reason."""
    stranded: list[str] = field(default_factory=list)
    """They are sound, and rest on a refused step."""

    def merge(self) -> None:
        """Parents go first, and the same command finishes a merge that was killed."""
        steps = self.theirs.folders()
        parents = {x: self.theirs.record(x)["parents"].values() if self.theirs.is_finished(x) else () for x in steps}
        try:
            order = [step for step in TopologicalSorter(parents).static_order() if step in parents]
        except CycleError as error:
            raise UserError(
                f"that store is not valid: {error.args[1][0]} depends on itself. Nothing was merged."
            ) from None
        kept_out: set[str] = set()
        for step in order:
            if problem := self._problem(step):
                self.refused[step] = problem
            elif kept_out.isdisjoint(parents[step]):
                (self.taken if self._take(step) else self.same).append(step)
                continue
            else:
                self.stranded.append(step)
            kept_out.add(step)

    def _problem(self, step: str) -> str | None:
        if step.partition("/")[0] not in known_kinds():
            return "is of a kind that this cl-core does not know"
        try:
            record = self.theirs.record(step)
            # A step from an earlier release's saved state keeps an id that cannot be worked out again.
            if not record.get("saved") and not step.endswith(self.theirs.step(Ref(step)).hashed(record["version"])):
                return "is damaged: its settings do not give its key"
            if name := next(foreign_classes(self.theirs.step(Ref(step))), None):
                return f"is not valid: {name!r} is no method's class"
            for name in self._files(step):
                self.theirs.file(step, name)
            if conflict := self._other_commit(record):
                return conflict
        except Lost as lost:
            return f"is damaged: its {lost.file.name} {lost.problem}"
        except (ValueError, KeyError, TypeError, AttributeError):
            return "is damaged: its record holds values that no step has"
        if self.own.is_finished(step) and (names := _differing(self.own.record(step), record)):
            return f"conflicts: its {' and '.join(names)} differs from yours"
        needed = (
            x
            for x in record["parents"].values()
            if getattr(known_kinds().get(x.partition("/")[0]), "is_reported", True)
        )
        absent = [x for x in needed if not self.own.is_finished(x) and not self.theirs.own_files(x)]
        return f"depends on {absent[0]}, which neither store has" if absent and not record.get("saved") else None

    def _other_commit(self, record: Record) -> str | None:
        if not (found := downloaded_model(record)):
            return None
        model, commit = found
        name, _, revision = model.partition("@")
        download = read_note(hub_folder(self.data_folder, name, revision or "main") / REVISION_FILE)
        own = self._commits.get(model) or set(filter(None, [download.get("commit")]))
        if not own or commit in own:
            return None
        return f"conflicts: it used commit {commit} of {model}, and you have {' and '.join(sorted(own))}"

    @cached_property
    def _commits(self) -> dict[str, set[str]]:
        """As they were before any step was taken that has one."""
        return commits_of(map(self.own.record, self.own.ids()))

    def _files(self, step: str) -> set[str]:
        """Those that it must have there. A checkpoint may have been pruned."""
        record = self.theirs.record(step)
        prunable = kind_of(record["kind"]).prunable
        return {x for x in kept_files(record) if x != prunable or (self.theirs.folder(step) / x).exists()}

    def _take(self, step: str) -> bool:
        """Whether anything was new."""
        record, files = self.theirs.record(step), self._files(step)
        if is_claimed(self.theirs, step, by_waiting_steps=False):
            claim(self.own, step, FINAL)
        own = self.own.record(step).keys() if self.own.is_finished(step) else set()
        # The whole step takes the place of a pack's, unless something was made or forgotten in it here.
        if "packed" in own - record.keys() and own.isdisjoint({"remade", "kept_scores"}):
            self.own.remove(step)
        with self.own.lock(step), self.own.draft(step) as draft:
            if self.own.is_finished(step):
                # What was forgotten here stays so.
                lost = set(self.own.lost_files(step))
                fitting = files - _cut(self.own.record(step), record)
                if not lost or not lost <= fitting & kept_files(self.own.record(step)) or "packed" in record:
                    return False
                files = lost
            for name in files:
                shutil.copyfile(self.theirs.file(step, name), draft / name)
            kept = {name: value for name, value in record.items() if name not in OF_THIS_MACHINE}
            if "kept_scores" in record:
                kept["kept_scores"] = {task: _marked(own) for task, own in record["kept_scores"].items()}
            self.own.publish(step, draft, kept | {"import_paths": list(self.import_paths)})
        return True


def _differing(own: Record, theirs: Record) -> list[str]:
    first, second = (x.get("packed", x["sha256"]) | x.get("remade", {}) for x in (own, theirs))
    return sorted(name for name in first.keys() & second.keys() - _cut(own, theirs) if first[name] != second[name])


def _cut(own: Record, theirs: Record) -> set[str]:
    """The files that `forget` has cut down in either."""
    marked = ((PREDICTIONS, "kept_scores"), (MEMORY, "scrubbed"))
    cut = {name for name, mark in marked if own.get(mark) or theirs.get(mark)}
    return cut.union(own.get("cut_together", ()), theirs.get("cut_together", ()))


def _marked(scores: KeptScores) -> KeptScores:
    """Where they do not say which code gave them, it was not this user's."""
    return {name: {"code": UNKNOWN_CODE} | x if is_users_metric(name) else x for name, x in scores.items()}
