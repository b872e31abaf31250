"""The steps that fit a classifier and store its predictions. Scores are worked out from those, later."""

from torch import Tensor

from cl_core.files import write_jsonl
from cl_core.jobs.job import Job
from cl_core.store.steps import PREDICTIONS, PROTOTYPES, WEIGHTS, Facts, build_part
from cl_core.store.store import Store
from cl_core.store.tensors import load_tensors, save_tensors
from cl_core.vision.classifiers import Classifier
from cl_core.vision.images import Images
from cl_core.vision.objective import folded_network
from cl_core.vision.prototypes import plain_features
from cl_core.vision.steps import EvaluateVision, EvaluationParents, FitClassifier


def fit_classifier(job: Job[FitClassifier, Facts]) -> None:
    store, parents = job.store, job.step.parents
    assert parents.prototypes, "a fitted classifier declares `reads_prototypes`"
    images = Images(store.folder(parents.images), job.step.task, 0, job.device)
    prototypes = load_tensors(store.folder(parents.prototypes) / PROTOTYPES, job.device)["means"]
    classifier: Classifier = build_part(job.step.classifier)
    features = plain_features(folded_network(store, parents.encoder, job.device), images)
    save_tensors(job.out / WEIGHTS, classifier.fit(features, images.counts, prototypes))


def classifier_state(store: Store, parents: EvaluationParents, device: str) -> dict[str, Tensor]:
    """The stored prototypes, and what `fit` returned."""
    files = [
        store.folder(step) / name
        for step, name in ((parents.prototypes, PROTOTYPES), (parents.classifier, WEIGHTS))
        if step
    ]
    return {name: tensor for file in files for name, tensor in load_tensors(file, device).items()}


def evaluate_vision(job: Job[EvaluateVision, Facts]) -> None:
    classes, parents = job.step.classes, job.step.parents
    objective = folded_network(job.store, parents.encoder, job.device)
    scored = job.step.scored or classes
    images = Images(job.store.folder(parents.images), scored, 0, job.device)
    state = classifier_state(job.store, parents, job.device)
    classifier: Classifier = build_part(job.step.classifier)
    predicted = classifier.scores(objective, classifier.prepare(state), plain_features(objective, images)).argmax(dim=1)
    pairs = zip(images.labels.tolist(), predicted.tolist(), strict=True)
    write_jsonl(job.out / PREDICTIONS, ({"label": scored[a], "prediction": classes[b]} for a, b in pairs))
