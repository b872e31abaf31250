"""The images on which `pdr_plus` fits its map, beside the new task's own."""

from types import SimpleNamespace

import pytest
import torch
from support import CATALOG, compute, plan_of, steps_of, vision_config
from torch import nn

from cl_core.config.vision import Network
from cl_core.vision.drift.varied import VariedClosedForm, gaussian_draws

NETWORK = Network(image_size=8, mean=(0, 0, 0), std=(1, 1, 1))


@pytest.fixture
def change():
    """Twenty images, and an encoder whose features are their pixels."""
    torch.manual_seed(0)
    pixels = torch.randint(256, (20, 3, 8, 8), dtype=torch.uint8)
    model = SimpleNamespace(network=NETWORK, encoder=nn.Flatten())
    return SimpleNamespace(images=pixels, old=model, new=model, old_features=pixels.flatten(1) / 255, device="cpu")


def estimator(**changes):
    return VariedClosedForm(**CATALOG.methods["drifts"]["closed_form_varied"].options(**changes).in_effect())


def test_draws_have_each_classs_mean_and_covariance_even_a_singular_one():
    torch.manual_seed(0)
    means = torch.tensor([[0.0, 5.0], [-3.0, 1.0]])
    covariances = torch.tensor([[[2.0, -1.0], [-1.0, 1.0]], [[1.0, 2.0], [2.0, 4.0]]])
    draws = gaussian_draws(means, covariances, 40_001)
    assert len(draws) == 40_001
    for number in range(2):
        torch.testing.assert_close(draws[number::2].mean(dim=0), means[number], atol=0.05, rtol=0)
        torch.testing.assert_close(draws[number::2].T.cov(), covariances[number], atol=0.1, rtol=0)


def test_a_nudged_image_starts_near_its_target_and_takes_steps_of_the_given_size_toward_it(change):
    target = torch.full((1, 192), 2.0)
    nearest = change.old_features[(change.old_features - target).norm(dim=1).argsort()[:5]]
    expected = nearest + 0.3 * 192**0.5 * nn.functional.normalize(target - nearest)
    nudged = estimator(nudge_steps=3, nudge_size=0.1).nudged(change, target).flatten(1)
    assert (expected - nudged).norm(dim=1).min() < 1e-4


def test_turned_images_are_the_tasks_own_at_every_angle(change):
    batches = list(estimator(fit_turned=250).turned(change))
    assert sum(map(len, batches)) == 250 and not list(estimator(fit_turned=0).turned(change))
    originals = (change.images / 255).sort(dim=1).values.flatten(1)
    for turns, batch in enumerate(batches):
        upright = batch.rot90(-turns, (2, 3)).sort(dim=1).values.flatten(1)
        assert (upright[:, None] == originals).all(dim=2).any(dim=1).all()


def test_pdr_plus_trains_no_decoder_unless_its_former_drift_is_named(tmp_path):
    config = vision_config(tmp_path, ["pdr_plus"])
    assert not steps_of(plan_of(config), "train_decoder")
    config["methods"] = {"pdr_plus": {"drift": "closed_form_decoded"}}
    config["methods"]["unweighted"] = {"base": "pdr_plus", "decoded_weight": 0}
    config["studies"]["s"]["methods"].append("unweighted")
    agenda = compute(config)
    moved = [x.id for x in steps_of(agenda.plan, "reencode_prototypes") if x.parents.decoder]
    weighted, unweighted = (agenda.store.facts(x)["shift"] for x in moved)
    assert weighted != pytest.approx(unweighted)
