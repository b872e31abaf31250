"""The methods that keep covariances: pdr_plus and its rivals FeCAM, DPCR and APR."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy.spatial.distance import mahalanobis
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge as RidgeRegression
from support import CATALOG, bare_job, plan_of, steps_of, vision_config
from torch.nn import functional as F

from cl_core.config.code import import_object
from cl_core.config.vision import Augmentation, Network
from cl_core.errors import UserError
from cl_core.train.step_context import StepContext
from cl_core.vision.drift.apr import AprDrift
from cl_core.vision.drift.closed_form import ClosedForm, mean_of_relu
from cl_core.vision.drift.dpcr import Dpcr
from cl_core.vision.fitted.moments import Fecam, Mahalanobis, PerClassCorrelation, Ridge
from cl_core.vision.methods.apr import Apr
from cl_core.vision.prototypes import class_covariances, class_means

COUNTS = [40, 40, 40]
LABELS = torch.arange(3).repeat_interleave(40)


@pytest.fixture
def features():
    torch.manual_seed(0)
    return torch.rand(120, 5) @ torch.rand(5, 5) + torch.rand(3, 5)[LABELS]


def statistics(features, power=1):
    moments = {"means": class_means(features, COUNTS), "covariances": class_covariances(features, COUNTS, power)}
    return moments | {"counts": torch.tensor(COUNTS)}


def scores(classifier, state, points):
    return classifier.scores(None, classifier.prepare(state), points)


def closed_form(**changes):
    options = {"fit_views": 0, "fit_ridge": 1e-9, "residual_weight": 1, "random_features": 0}
    return ClosedForm(**options | {"random_features_ridge": 1e-4} | changes)


def test_mahalanobis_is_linear_discriminant_analysis(features):
    reference = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.2).fit(features.double(), LABELS)
    ours = scores(Mahalanobis(mahalanobis_shrink=0.25, mahalanobis_unit=False), statistics(features), features)
    # Theirs scales the covariance by 0.8 and by 39 / 40. A term that all classes share does not matter.
    theirs = reference.decision_function(features) * 0.8 * 39 / 40
    np.testing.assert_allclose(ours - ours[:, :1], theirs - theirs[:, :1], atol=1e-3)


def test_at_unit_length_it_is_the_cosine_after_centring_and_whitening(features):
    state = statistics(features)
    values, vectors = torch.linalg.eigh(state["covariances"].mean(dim=0))
    whitening = vectors / (values + 0.25 * values.mean()).sqrt()
    points, means = ((x - features.mean(dim=0)) @ whitening for x in (features, state["means"]))
    ours = scores(Mahalanobis(mahalanobis_shrink=0.25, mahalanobis_unit=True), state, features)
    torch.testing.assert_close(ours, points @ F.normalize(means).T, atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    ("classifier", "power", "shrinks"),
    [(Fecam(fecam_shrink=1), 0.5, [1, 1]), (PerClassCorrelation(correlation_shrink=24), 1, [24])],
)
def test_the_correlation_classifiers_by_hand(features, classifier, power, shrinks):
    own, off = features[40:80].double().numpy(), 1 - np.eye(5)
    covariance = np.cov((own**power).T)
    for weight in shrinks:
        covariance = covariance + weight * (
            np.diag(covariance).mean() * np.eye(5) + (covariance * off).sum() / 20 * off
        )
    correlation = covariance / np.sqrt(np.outer(np.diag(covariance), np.diag(covariance)))
    point, centre = (x**power / np.linalg.norm(x**power) for x in (features[0].numpy(), own.mean(axis=0)))
    expected = mahalanobis(point, centre, np.linalg.inv(correlation)) ** 2
    assert -scores(classifier, statistics(features, power), features)[0, 1] == pytest.approx(expected, rel=1e-3)


def test_dpcrs_classifier_is_joint_ridge_regression_with_unit_rows(features):
    rows = RidgeRegression(3, fit_intercept=False).fit(features.double(), F.one_hot(LABELS)).coef_
    expected = features @ F.normalize(torch.tensor(rows).float()).T
    torch.testing.assert_close(
        scores(Ridge(ridge_weight=3), statistics(features), features), expected, atol=1e-4, rtol=0
    )


def test_a_linear_change_carries_both_moments_exactly(features):
    matrix, new_task = torch.randn(5, 5), torch.randn(99, 5)
    pairs, stored, true = (new_task, new_task @ matrix), statistics(features), statistics(features @ matrix)
    change = SimpleNamespace(augmented_pairs=lambda purpose: pairs, step=SimpleNamespace(is_small=None))
    for tolerance in (0, 1e-9):
        torch.testing.assert_close(Dpcr(dpcr_rank_tolerance=tolerance).carry(change, stored), true, atol=1e-4, rtol=0)
    moved = closed_form(random_features=64).moved(pairs, None, stored["means"], stored["covariances"])
    torch.testing.assert_close(stored | moved, true, atol=1e-4, rtol=0)


def test_the_closed_form_adds_unexplained_variance_follows_a_bend_and_listens_to_decoded_images():
    torch.manual_seed(0)
    old, means, covariances = torch.randn(20_000, 2), torch.tensor([[1.0, -1.0]]), 0.1 * torch.eye(2)[None]
    noisy = closed_form().moved((old, old + 0.5 * torch.randn_like(old)), None, means, covariances)
    torch.testing.assert_close(noisy["covariances"], 0.35 * torch.eye(2)[None], atol=0.02, rtol=0)
    errors = [
        (closed_form(random_features=count).moved((old, old.abs()), None, means, covariances)["means"] - 1).norm()
        for count in (0, 128)
    ]
    assert errors[0] > 1 and errors[1] < 0.1
    # Real images never vary along the second axis, so only decoded ones can show that it doubled.
    real, decoded = old * torch.tensor([1.0, 0]), old[:99]
    for weight, expected in ((0, [1, -1]), (0.3, [1, -2])):
        pairs = (decoded, decoded * torch.tensor([1.0, 2]))
        moved = closed_form(decoded_weight=weight).moved((real, real), pairs, means, covariances)
        assert moved["means"][0].tolist() == pytest.approx(expected, abs=1e-3)
    assert mean_of_relu(torch.tensor(0.3), torch.tensor(2.0)).item() == pytest.approx(
        (0.3 + 2 * old).relu().mean().item(), abs=0.02
    )


def test_each_classifier_reads_the_power_that_its_entry_has_stored():
    entries = [x for x in CATALOG.methods["classifiers"].values() if x.covariances]
    assert [getattr(import_object(x.class_path), "power", 1) for x in entries] == [x.covariances for x in entries]


def test_aprs_map_starts_at_the_identity_and_learns_a_linear_change(features, tmp_path):
    def fitted(epochs):
        return AprDrift(transfer_images=9, transfer_steps=1, transfer_epochs=epochs, transfer_lr=2e-3).fit(
            StepContext(bare_job(tmp_path)), "transfer", old, old @ matrix.T
        )

    old, matrix = torch.randn(64, 5), torch.eye(5) + 0.1 * torch.randn(5, 5)
    assert torch.equal(fitted(0), torch.eye(5))
    torch.testing.assert_close(fitted(100), matrix, atol=0.02, rtol=0)


def test_aprs_added_images_resemble_old_classes_and_enter_only_the_distillation():
    torch.manual_seed(0)
    options = {
        "apr_pool": 4,
        "apr_images": 10,
        "apr_steps": 4,
        "apr_step_size": 1,
        "lwf_weight": 10,
        "lwf_temperature": 2,
    }
    apr, teacher = (Apr(Network(width=8, image_size=8), None, **options).eval() for _ in range(2))
    for objective, sizes in ((apr, (1, 2)), (teacher.requires_grad_(False), (1,))):
        for size in sizes:
            objective.add_task(size)
    pixels, seen, losses = torch.randint(256, (12, 3, 8, 8), dtype=torch.uint8), [], []
    lesson = SimpleNamespace(
        seed=lambda purpose: 0,
        images=SimpleNamespace(augmented_in_order=lambda size, *_: pixels.split(size)),
        settings=SimpleNamespace(batch_size=6),
        augmentation=Augmentation(crop_padding=1),
        teacher=teacher,
        statistics={"means": teacher.encoder(torch.randn(1, 3, 8, 8)), "covariances": torch.zeros(1, 64, 64)},
        fit=losses.append,
    )
    apr.learn(lesson)
    apr.encoder.register_forward_pre_hook(lambda module, inputs: seen.append(inputs[0]))
    images, labels = torch.randn(4, 3, 8, 8), torch.tensor([1, 2, 1, 2])
    for steps in (4, 0):
        apr.steps = steps
        torch.manual_seed(1)
        terms = losses[0](lesson, images, labels)
    pushed, plain = ((teacher.encoder(batch[4:]) - lesson.statistics["means"]).norm() for batch in seen)
    assert len(seen[0]) == 14 and pushed < plain
    expected = F.cross_entropy(apr.head(apr.encoder(images))[:, 1:], labels - 1)
    torch.testing.assert_close(terms["loss"] - 10 * terms["distillation"], expected)


def test_they_share_encoders_and_only_they_store_covariances(tmp_path):
    plan = plan_of(vision_config(tmp_path, ["ldc", "pdr_plus", "dpcr", "fecam", "apr"]))
    assert [x.key.split("-")[0] for x in steps_of(plan, "train_encoder")] == ["finetune", "lwf", "apr"]
    powers = [x.settings.get("covariances") for x in steps_of(plan, "reencode_prototypes")]
    assert powers == [None, None, 1, 1, 1, 0.5, 0.5, 1]
    with pytest.raises(UserError, match="covariances of the features' roots"):
        plan_of(vision_config(tmp_path, ["m"]) | {"methods": {"m": {"base": "ldc", "classifier": "fecam"}}})
    with pytest.raises(UserError, match="negative ones"):
        class_covariances(-torch.ones(2, 2), [2], 0.5)
