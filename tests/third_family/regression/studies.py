import csv
from itertools import product
from pathlib import Path

from sklearn.metrics import r2_score

from cl_core.files import read_jsonl
from cl_core.plan.chain import Chain
from cl_core.plan.family import Planner
from cl_core.report.family import Reporter, TaskScore
from cl_core.store.steps import PREDICTIONS
from regression.family import Fitting
from regression.kinds import EvaluateLine, FitLine, LineParents


class LineChain(Chain):
    def run(self, order, tasks):
        run, model = self.new_run(order, dict.fromkeys(tasks, "r2")), None
        for number, task in enumerate(tasks, start=1):
            label, context = self.label(task), self.shared_context
            step = FitLine(
                label=label,
                parents=LineParents(model=model),
                context=context,
                seed=self.seed,
                task=task,
                learner=self.method.parts["learner"].as_setting(first_task=number == 1),
                fitting=self.method[Fitting],
                rows=self.rows(task, "train"),
            )
            model, scored = self.plan.add(step), {x: self.rows(x, self.study.split) for x in tasks[:number]}
            evaluation = EvaluateLine(label=label, parents=LineParents(model=model), context=context, rows=scored)
            run.evaluations.append((number, self.plan.add(evaluation)))
        return run

    def rows(self, task, split):
        table = csv.DictReader(Path(self.method[Fitting].table).read_text().splitlines())
        return [[float(row["x"]), float(row["y"])] for row in table if (row["task"], row["split"]) == (task, split)]


class RegressionPlanner(Planner):
    def runs(self, grid):
        cells = product(grid.study.orders.items(), grid.methods, grid.study.seeds)
        return [LineChain(self.plan, grid.study, method, seed).run(*order) for order, method, seed in cells]


class RegressionReporter(Reporter):
    def score(self, evaluation, task, run):
        rows = [row for row in read_jsonl(self.store.file(evaluation, PREDICTIONS)) if row["task"] == task]
        return TaskScore("r2", len(rows), 100 * r2_score([x["label"] for x in rows], [x["prediction"] for x in rows]))
