"""Do a PCGR run's prototypes change its pseudo-samples? Its first task is sampled from others, with the same noise.

.venv/bin/python benchmarks/prototype_use.py results/runs/gpt2_latent/one/pcgr/seed0
"""

import json
import sys
from pathlib import Path

import torch
from torch.distributions import kl_divergence

from cl_core.api import load_predictor
from cl_core.config.text import Replay
from cl_core.store.finished import FinishedRun
from cl_core.store.steps import PROTOTYPES
from cl_core.store.tensors import load_tensors
from cl_core.text.data.converters.demo import demo
from cl_core.text.prototypes import representations

COUNT = 64
SAMPLING = Replay(top_k=50, top_p=1, temperature=1, keep_unended=True)


@torch.no_grad()
def main(run: Path) -> None:
    method, store = load_predictor(run)._method, FinishedRun(run, None).store
    steps = json.loads((run / "run.json").read_bytes())["steps"]
    *_, own = (load_tensors(store.folder(x) / PROTOTYPES, "cpu") for x in steps if x.startswith("update_prototypes"))
    task, pairs = next(iter(method.tasks)), [(x.input, x.targets[0]) for x in demo({}, "reports")["train"][:COUNT]]
    foreign = representations(method, method.lm.template.encode("demo_reports", pairs))
    choices = {
        "its own prototype": own,
        "its mean alone": own | {"stds": 0 * own["stds"]},
        "the prototype of demo_reports": {"means": foreign.mean(dim=0)[None], "stds": foreign.std(dim=0)[None]},
    }
    own_prior = own_samples = None
    for name, prototypes in choices.items():
        torch.manual_seed(0)
        prior = method.prior(task, COUNT, prototypes)
        torch.manual_seed(0)
        samples = method.draw(task, COUNT, SAMPLING, prototypes)
        own_prior, own_samples = own_prior or prior, own_samples or samples
        changed = sum(a.text != b.text for a, b in zip(own_samples, samples, strict=True))
        answers = [x.pair[1] for x in samples if x.pair]
        print(
            f"{task} from {name}: KL from its own prior {kl_divergence(own_prior, prior).mean():.3f} nats, "
            f"{changed} of {COUNT} samples differ, {len(answers)} are well formed, with {len(set(answers))} answers"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
