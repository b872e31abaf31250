"""Which images tell a drift estimator where the old classes went. docs/explanation/results.md has the figures.

.venv/bin/python benchmarks/drift_error.py TASK PDR_RUN [PDR_RUN ...]

Each row starts from the true statistics before TASK, fits `drift: closed_form` on that task's images and on the row's
own, and gives the mean distance from the true means after it. The runs differ only in their decoders.
"""

import sys
from pathlib import Path

import torch
from torch import Tensor

from cl_core.config.load import load_project
from cl_core.jobs.cpu_products import fastest_products
from cl_core.jobs.job import Job
from cl_core.use.finished import FinishedRun
from cl_core.vision.batching.images import Images
from cl_core.vision.drift.closed_form import ClosedForm, Pairs
from cl_core.vision.drift.varied import VariedClosedForm
from cl_core.vision.prototypes import EncoderChange, class_covariances, class_means, plain_features
from cl_core.vision.steps.reencode_prototypes import new_change

DRIFTS = load_project(Path(__file__).parents[1]).catalog.methods["drifts"]
DECODED_IMAGES = 5000


def change_of(run: str, task: int) -> tuple[EncoderChange, list[str]]:
    """And the classes before it."""
    finished = FinishedRun(Path(run), None)
    store = finished.store
    steps = [store.step(x) for x in finished.view["steps"] if x.startswith("reencode_prototypes/")]
    [step] = (x for x in steps if x.parents.decoder and store.step(x.parents.decoder).task == task)
    classes, encoder = [], step.parents.old_encoder
    while encoder:
        classes, encoder = [*store.step(encoder).task, *classes], store.step(encoder).parents.encoder
    return new_change(Job(step, store, Path(), print)), classes


def main(task: int, runs: list[str]) -> None:
    change, classes = change_of(runs[0], task)
    images = Images(change.job.store.folder(change.step.parents.images), classes, 0, "cpu")
    before, after = (plain_features(x, images) for x in (change.old, change.new))
    means, covariances = class_means(before, images.counts), class_covariances(before, images.counts, 1)
    views = [(change.old_features, change.new_features), *(change.augmented_pairs("view", x) for x in range(2))]
    real = torch.cat([x for x, _ in views]), torch.cat([x for _, x in views])
    plain = DRIFTS["closed_form_decoded"].options().in_effect()

    def show(name: str, moved: Tensor) -> None:
        print(f"{name}: {(moved - class_means(after, images.counts)).norm(dim=1).mean():.2f}", flush=True)

    def fit(name: str, further: Pairs | None, estimator: ClosedForm | None = None) -> None:
        torch.manual_seed(0)
        show(name, (estimator or ClosedForm(**plain)).moved(real, further, means, covariances)["means"])

    show("stale", means)
    fit("new images alone", None)
    for run in runs:
        decoder = change_of(run, task)[0].decoder()[0]
        each = DECODED_IMAGES // len(classes)
        decoded = change.feature_pairs(decoder.batches(torch.arange(len(classes)).repeat_interleave(each), 100))
        own = decoded[0].unflatten(0, (len(classes), each))
        spread = own.var(dim=1).sum() / covariances.diagonal(dim1=1, dim2=2).sum()
        gap = (own.mean(dim=1) - means).norm(dim=1).mean() / (means - means.mean(dim=0)).norm(dim=1).mean()
        about = f"{spread:.0%} of the real variance, {gap:.0%} as far from their class as that is from the centre"
        fit(f"with the images of {Path(run).parent.name} ({about})", decoded)
    varied = VariedClosedForm(**DRIFTS["closed_form_varied"].options().in_effect())
    fit("new images alone, with pdr_plus's random features", None, varied)
    fit("pdr_plus", varied.old_looking_pairs(change, {"means": means, "covariances": covariances}), varied)
    fit("with every tenth real old image", (before[::10], after[::10]))


if __name__ == "__main__":
    torch.set_num_threads(1)
    with fastest_products():
        main(int(sys.argv[1]), sys.argv[2:])
