import torch

from cl_core.files import write_jsonl
from cl_core.store.steps import PREDICTIONS
from cl_core.store.tensors import load_weights, save_weights
from cl_core.train.learner import Learner
from cl_core.train.stage import LrSchedule, Stage, Update, train


class Line(Learner):
    def __init__(self, pull=0):
        super().__init__()
        self.line, self.pull = torch.nn.Linear(1, 1), pull

    def loss(self, rows, start):
        error = (self.line(rows[:, :1]) - rows[:, 1:]).square().mean()
        return {"loss": error + self.pull * (self.flat_parameters() - start).square().sum()}


def fit_line(job):
    step, learner = job.step, job.step.learner.build()
    if step.parents.model:
        load_weights(job.store.folder(step.parents.model), learner)
    start, update = learner.flat_parameters().detach(), Update({"rows": torch.tensor(step.rows)})
    optimiser, schedule = torch.optim.SGD(learner.parameters(), step.fitting.lr), LrSchedule(step.fitting.epochs, 1)

    def losses(update):
        yield learner.loss(update.tensors["rows"], start)

    train(job, Stage("train", learner, lambda position: [update], losses, optimiser, schedule, learner=learner))
    save_weights(job.out, learner)
    job.facts["tasks"] = 1 + (job.store.facts(step.parents.model)["tasks"] if step.parents.model else 0)


def evaluate_line(job):
    load_weights(job.store.folder(job.step.parents.model), learner := Line())
    rows = ((task, x, y) for task, own in job.step.rows.items() for x, y in own)
    answers = ({"task": t, "label": y, "prediction": learner.line(torch.tensor([x])).item()} for t, x, y in rows)
    write_jsonl(job.out / PREDICTIONS, answers)
