"""What planning a run has in common in every family."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

from cl_core.config.base import Resources
from cl_core.config.families import Family
from cl_core.config.resolve import ChosenPart, Method
from cl_core.config.schema import Split, Study
from cl_core.metrics.identity import metric_code
from cl_core.metrics.text import metric_name
from cl_core.plan.model import Plan, Run
from cl_core.store.steps import AnyStep, Context, kind_of

GONE = (
    "Some checkpoints were deleted before their probes were added, so the probes' curves lack those points. "
    "`keep_checkpoints: all` keeps them."
)


class Chain:
    """Makes the steps of one method under one seed."""

    def __init__(self, plan: Plan, study: Study, method: Method, seed: int) -> None:
        self.plan, self.study, self.method, self.seed = plan, study, method, seed
        self.order_length = 1
        """The number of tasks in the whole order, whatever `stop_after` says."""
        self.notes: list[str] = []
        self.saved = plan.saved[study.continue_from] if study.continue_from else None
        self.shared_context = Context(
            resources=method[Resources],
            needs_gpu=study.needs_gpu and not plan.config.allow_cpu,
            allows_failed_replay=plan.config.allow_failed_replay,
            use_gpu=plan.config.use_gpu,
            import_paths=tuple(plan.import_paths),
            recordable=plan.catalog.recordable,
            keep=plan.config.keep_checkpoints,
            tensorboard=str((plan.config.output / "tensorboard").absolute()) if plan.config.tensorboard else None,
        )

    def new_run(self, order: str, tasks: dict[str, Any]) -> Run:
        """`tasks` includes those of a saved state."""
        run = Run(order, self.method.name, self.seed, tasks)
        if self.saved:
            history = self.saved.state.history
            # Scores on another split, or by another metric, cannot share a table with the new ones.
            metrics = {task: metric_name(x) if isinstance(x, str) else "accuracy" for task, x in tasks.items()}
            edited = {
                task for task, code in history.metric_code.items() if tasks[task] and metric_code(tasks[task]) != code
            }
            scores = [
                row
                for row in history.scores
                if row["score"] is not None
                and row["split"] == self.study.split
                and row["task"] not in edited
                and metrics[row["task"]] in (row["metric"], "")
            ]
            rows, learned = Counter(row["task"] for row in scores), len(history.tasks)
            run.unscored = [task for at, task in enumerate(history.tasks) if rows[task] < learned - at]
            alone = {task: score for task, score in history.single_task.items() if rows[task]}
            run.saved, run.history = self.saved.steps, history.model_dump() | {"scores": scores, "single_task": alone}
        return run

    def label(self, *words: str) -> str:
        return "-".join([*words, f"seed{self.seed}"])

    def score(self, run: Run, tasks_learned: int, evaluation: Callable[[Split], str]) -> None:
        run.evaluations.append((tasks_learned, evaluation(self.study.split)))
        if self.study.pick and not self.study.refit:
            run.selection.append((tasks_learned, evaluation("validation")))

    def probe(self, run: Run, tasks_learned: int, model: str | None, steps: Mapping[str, AnyStep]) -> None:
        """Without a `model`, the steps score the network before any task."""
        store = self.plan.store
        file = model and kind_of(model).prunable
        is_gone = bool(model and file and store.is_finished(model) and store.lost_files(model, [file]))
        for name, step in steps.items():
            # A probe is no reason to train a model again.
            if not is_gone or store.is_finished(step.id):
                run.probes.append((tasks_learned, name, self.plan.add(step)))
            else:
                self.notes.append(GONE)

    def for_first_task(self, family: Family) -> ChosenPart:
        """The method's part, or the one that it says learns the first task alike, with the settings that they share."""
        own = self.method.parts[family.role]
        if not own.part.first_task:
            return own
        part = self.plan.catalog.parts_of(family.name)[family.role][own.part.first_task]
        shared = {name: value for name, value in own.options if name in part.declares}
        return ChosenPart(own.part.first_task, part, part.options(**shared))
