"""The steps that fit a classifier and store its predictions. Scores are worked out from those, later."""

from torch import Tensor

from cl_core.runtime.files import write_jsonl
from cl_core.runtime.job import Job
from cl_core.runtime.steps import build_part
from cl_core.runtime.store import PREDICTIONS, PROTOTYPES, WEIGHTS
from cl_core.runtime.tensors import load_tensors, save_tensors
from cl_core.vision.classifiers import Classifier
from cl_core.vision.images import Images
from cl_core.vision.objective import load_folded
from cl_core.vision.prototypes import plain_features

STATE_FILES = {"prototypes": PROTOTYPES, "classifier": WEIGHTS}
"""What a classifier reads, by the role of the step that holds it."""


def fit_classifier(job: Job) -> None:
    images = Images(job.parent("images"), job["task"], 0, job.device)
    prototypes = load_tensors(job.parent("prototypes") / PROTOTYPES, job.device)["means"]
    classifier: Classifier = build_part(job["classifier"])
    features = plain_features(load_folded(job, "encoder"), images)
    save_tensors(job.out / WEIGHTS, classifier.fit(features, images.counts, prototypes))


def evaluate_vision(job: Job) -> None:
    classes = job["classes"]
    objective = load_folded(job, "encoder")
    images = Images(job.parent("images"), classes, 0, job.device)
    state: dict[str, Tensor] = {}
    for role, file in STATE_FILES.items():
        if job.has_parent(role):
            state |= load_tensors(job.parent(role) / file, job.device)
    classifier: Classifier = build_part(job["classifier"])
    predicted = classifier.scores(objective, classifier.prepare(state), plain_features(objective, images)).argmax(dim=1)
    pairs = zip(images.labels.tolist(), predicted.tolist(), strict=True)
    write_jsonl(job.out / PREDICTIONS, ({"label": classes[a], "prediction": classes[b]} for a, b in pairs))
