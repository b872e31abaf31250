"""When do a VAE method's pseudo-samples become well formed? This trains a study's first task, and samples on the way.

.venv/bin/python benchmarks/latent_over_time.py benchmarks/ideas.yaml authors_latent pcgr --every 100 --until 1500
"""

import argparse
import tempfile
from contextlib import suppress
from itertools import count
from pathlib import Path

import torch

from cl_core.config.load import load_project
from cl_core.config.text import Replay
from cl_core.jobs.devices import tune_cpu
from cl_core.jobs.execute import execute
from cl_core.jobs.job import Job
from cl_core.plan.planner import make_plan
from cl_core.store.store import Store
from cl_core.text.batch import Batch
from cl_core.text.data.examples import training_pairs
from cl_core.text.kinds import TrainTask
from cl_core.text.lesson import Lesson
from cl_core.text.method import TaskShape
from cl_core.text.parts.latent import LatentReplay
from cl_core.text.steps.loading import new_method
from cl_core.text.steps.train_task import new_lesson
from cl_core.text.steps.update_prototypes import representations
from cl_core.train.optimise import Terms
from cl_core.train.seeding import seed_stream

SAMPLES = 32
PROTOTYPE_EXAMPLES = 48


class FarEnough(Exception):
    pass


def first_lesson(config: Path, study: str, name: str, out: Path) -> tuple[Lesson, Replay, set[str]]:
    """With the method's sampling settings, and the task's answers."""
    plan = make_plan(load_project(Path(__file__).parent.parent, [config], {"run": [study], "only": {"methods": name}}))
    step = next(x for x in plan.steps.values() if isinstance(x, TrainTask))
    for earlier in (x for x in plan.steps.values() if not x.uses_torch):
        execute(earlier, plan.store, print)
    # A store of its own keeps this run's progress apart from the study's.
    [task], job = step.task, Job(step, Store(out), out, print)
    pairs = training_pairs(plan.store.folder(step.parents.data[task]))
    seed_stream(step.seed, "weights")
    method = new_method(job, step)
    examples = method.lm.template.encode(task, pairs)
    method.tasks[task] = TaskShape.of(examples)
    settings = plan.studies[study].methods[name].settings
    sampling = Replay(**{key: settings[key] for key in Replay.model_fields})
    return new_lesson(job, method, examples, []), sampling, {answer for _, answer in pairs}


@torch.no_grad()
@torch.random.fork_rng(devices=[])
def describe(lesson: Lesson, sampling: Replay, answers: set[str]) -> str:
    method = lesson.method.eval()
    assert isinstance(method, LatentReplay)
    torch.manual_seed(0)
    points = representations(method, lesson.examples[:PROTOTYPE_EXAMPLES])
    prototypes = {"means": points.mean(dim=0)[None], "stds": points.std(dim=0)[None]}
    pairs = [x.pair for x in method.draw(lesson.task, SAMPLES, sampling, prototypes) if x.pair]
    use = method.latent_use(new_lesson(lesson.job, method, lesson.examples[:SAMPLES], []))
    method.train()
    return (
        f"{len(pairs)} of {SAMPLES} samples are well formed, {sum(answer in answers for _, answer in pairs)} with one "
        f"of the task's answers. KL {use['kl']:.2f}, reconstruction {use['reconstruction']:.1f}, and "
        f"{use['reconstruction_shuffled']:.1f} with z shuffled"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", type=Path)
    parser.add_argument("study")
    parser.add_argument("method")
    parser.add_argument("--every", type=int, default=100)
    parser.add_argument("--until", type=int)
    given, steps = parser.parse_args(), count()
    torch.set_num_threads(1)
    tune_cpu()
    with tempfile.TemporaryDirectory() as out, suppress(FarEnough):
        lesson, sampling, answers = first_lesson(given.config, given.study, given.method, Path(out))

        def loss(lesson: Lesson, batch: Batch) -> Terms:
            if (done := next(steps)) and done % given.every == 0:
                print(f"step {done}: {describe(lesson, sampling, answers)}", flush=True)
            if done == given.until:
                raise FarEnough
            return lesson.method.loss(lesson, batch)

        lesson.fit(loss)
        print(f"at the end: {describe(lesson, sampling, answers)}")


if __name__ == "__main__":
    main()
