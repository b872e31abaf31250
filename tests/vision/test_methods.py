"""What makes each vision method that method."""

import copy
import math
from functools import partial
from types import SimpleNamespace

import pytest
import torch
from PIL import Image
from safetensors.torch import load_file
from support import bare_job, build, compute, read_csv, steps_of, vision_config
from torch import nn
from torch.nn import functional as F

from cl_core.config.vision import Adapter, Augmentation, Generator, Network, Schedule
from cl_core.vision.batching import augment
from cl_core.vision.batching.images import Images
from cl_core.vision.classifiers import Fitting
from cl_core.vision.drift.adc import Adc
from cl_core.vision.drift.ldc import Ldc
from cl_core.vision.drift.pdr import Pdr
from cl_core.vision.drift.sdc import Sdc
from cl_core.vision.encoders.networks import build_encoder
from cl_core.vision.fitted.plain import NearestMean
from cl_core.vision.fitted.svm import TranslatedSvm, translated_features
from cl_core.vision.inversion import probing as inversion
from cl_core.vision.inversion.decoder import ConditionalDecoder
from cl_core.vision.inversion.generator import ImageGenerator, RunningStatistics, generator_terms
from cl_core.vision.inversion.probing import batch_norm_divergence, probed
from cl_core.vision.lesson import learning_rate, split_batches
from cl_core.vision.methods.abd import Abd
from cl_core.vision.methods.ccil import Ccil
from cl_core.vision.methods.ewc import Ewc
from cl_core.vision.methods.lwf import Lwf
from cl_core.vision.methods.pass_ import Pass
from cl_core.vision.methods.r_dfcil import RDfcil, TrainingAids, relational_distillation
from cl_core.vision.methods.ssre import side_branches
from cl_core.vision.prototypes import EncoderChange, class_radius

LABELS = torch.tensor([3, 4, 3, 4, 4, 3])


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def second_task(kind, head="linear", **options):
    """An objective with three old classes and two new ones, a lesson whose teacher it equals, and a batch."""
    objective = kind(Network(width=8, image_size=8, head=head), None, **options).eval()
    objective.add_task(3)
    teacher = copy.deepcopy(objective).requires_grad_(False)
    objective.add_task(2)
    dreams = torch.randn(6, 3, 8, 8)
    lesson = SimpleNamespace(
        teacher=teacher, is_first=False, prototypes=torch.rand(3, 64), settings=SimpleNamespace(batch_size=6)
    )
    lesson.dream = lambda count: (dreams, torch.tensor([0, 1, 2, 0, 1, 2]), teacher.encoder(dreams))
    return objective, lesson, torch.randn(6, 3, 8, 8)


def reached(loss, module):
    gradients = torch.autograd.grad(loss, list(module.parameters()), retain_graph=True, allow_unused=True)
    return any(gradient is not None and gradient.abs().max() > 1e-6 for gradient in gradients)


def test_the_encoder_is_resnet18_and_milestones_fall_on_the_papers_epochs():
    assert sum(x.numel() for x in build_encoder(Network()).parameters()) == 11_168_832
    rates = [learning_rate(Schedule(), "steps", epoch) for epoch in (0, 44, 45, 89, 90)]
    assert rates == pytest.approx([0.05, 0.05, 0.005, 0.005, 0.0005])
    assert [list(map(len, split_batches(torch.arange(n), 4))) for n in (1, 4, 5, 6)] == [[2], [4], [5], [4, 2]]


def test_lwf_by_hand():
    lwf, lesson, images = second_task(Lwf, "cosine", lwf_weight=10, lwf_temperature=2)
    terms = lwf.loss(lesson, images, LABELS)
    assert not reached(terms["distillation"], lwf)
    assert not reached(terms["loss"] - 10 * terms["distillation"], lwf.head.blocks[0])
    lwf.head.scale.data *= 7
    logits = 7 * F.cosine_similarity(lwf.encoder(images)[:, None], lwf.head.weight, dim=2)
    distillation = -((logits[:, :3] / 14).softmax(1) * (logits[:, :3] / 2).log_softmax(1)).sum() / 6
    torch.testing.assert_close(
        lwf.loss(lesson, images, LABELS)["loss"], F.cross_entropy(logits[:, 3:], LABELS - 3) + 10 * distillation
    )


def test_ewc_caps_its_fisher_and_anchors_no_new_row():
    ewc, lesson, images = second_task(Ewc, ewc_weight=1000, fisher_cap=1e-4)
    lesson.one_epoch = lambda stage: [(images, LABELS)]
    fisher = torch.cat([x.flatten() for x in ewc.fisher(lesson)])
    assert fisher.min() >= 0 and fisher.max() == pytest.approx(1e-4)
    for importance in list(ewc.anchor.buffers())[:-2]:
        importance.fill_(1)
    ewc.anchor_to(ewc.anchor.flat())
    ewc.head.blocks[1].weight.data += 1
    assert ewc.loss(lesson, images, LABELS)["penalty"] == 0
    ewc.head.blocks[0].bias.data += 2
    assert ewc.loss(lesson, images, LABELS)["penalty"].item() == pytest.approx(3 * 4 / 2)


def test_ewc_averages_old_importances_by_classes_and_takes_those_of_new_rows_whole():
    ewc, lesson, _ = second_task(Ewc, fisher_cap=1)
    for importance in list(ewc.anchor.buffers())[:-2]:
        importance.fill_(1)
    lesson.fit = lambda loss: None
    ewc.fisher = lambda lesson: [torch.full_like(x, 0.5) for x in ewc.parameters()]
    ewc.learn(lesson)
    old, new = ewc.anchor.flat().split([len(ewc.anchor.flat()) - 2 * 65, 2 * 65])
    assert old.unique().tolist() == pytest.approx([3 / 5 * 1 + 2 / 5 * 0.5]) and new.unique().tolist() == [0.5]


def test_under_a_shared_head_ewc_averages_the_importances_of_all_tasks():
    ewc, lesson = Ewc(Network(width=8, image_size=8, head_outputs=3), None, fisher_cap=9), SimpleNamespace(fit=id)
    for classes, value in ((3, 1.0), (0, 2.0), (0, 6.0)):
        ewc.add_task(classes)
        ewc.fisher = lambda lesson, value=value: [torch.full_like(x, value) for x in ewc.parameters()]
        ewc.learn(lesson)
    assert ewc.anchor.flat().unique().tolist() == pytest.approx([(1 + 2 + 6) / 3])


def test_pass_has_four_rows_per_class_noise_of_its_radius_and_one_unsquared_norm():
    method, lesson, images = second_task(Pass, logit_temperature=0.1, prototype_weight=10, feature_weight=10)
    assert (method.head.weight.shape[0], method.class_logits(torch.zeros(1, 64)).shape[1]) == (20, 5)
    method.radius = class_radius(torch.tensor([[0.0, 0], [2, 0], [0, 0], [0, 6]]), [2, 2])
    assert method.radius.item() == pytest.approx(math.sqrt((2 / 2 + 18 / 2) / 2))
    noisy, labels = method.noisy_prototypes(lesson.prototypes, 9000)
    assert (noisy - lesson.prototypes[labels]).var().item() == pytest.approx(5, rel=0.02)
    lesson.teacher = SimpleNamespace(encoder=lambda x: method.encoder(x) + 0.5)
    assert method.loss(lesson, images, LABELS)["drift"].item() == pytest.approx(0.5 * math.sqrt(24 * 64))


def test_ssre_folds_its_branches_without_changing_the_output():
    encoder, images = build_encoder(Network(width=8)).eval(), torch.randn(2, 3, 16, 16)
    before = encoder(images)
    with side_branches(encoder) as branches:
        assert len(branches) == 16
        torch.testing.assert_close(encoder(images), before)
        for kernel in branches:
            kernel.data.normal_(std=0.2)
        branched = encoder(images)
    torch.testing.assert_close(encoder(images), branched, atol=1e-4, rtol=1e-4)
    assert not torch.allclose(branched, before)


def test_ssre_changes_only_kernel_centres_and_fetril_trains_once(tmp_path):
    agenda = compute(vision_config(tmp_path, ["ssre", "fetril"]))
    before, after, _ = (
        load_file(agenda.store.folder(x.id) / "weights.safetensors") for x in steps_of(agenda.plan, "train_encoder")
    )
    changed = {
        name: after[name] - before[name]
        for name in before
        if "encoder" in name and not torch.equal(before[name], after[name])
    }
    assert len(changed) == 16
    assert all(x.count_nonzero() == x[:, :, 1, 1].count_nonzero() for x in changed.values())


def test_fetril_lends_the_nearest_new_classes_spread():
    near, far = (
        torch.randn(50, 4) + torch.tensor([9.0, 0, 0, 0]),
        3 * torch.randn(40, 4) + torch.tensor([0, 0, 20.0, 0]),
    )
    prototypes = torch.stack([torch.tensor([5.0, 9, 0, 0]), far.mean(0), near.mean(0)])
    features = torch.cat([far, near])
    old = translated_features(features, [40, 50], prototypes)[0]
    torch.testing.assert_close((old.mean(0), old.T.cov()), (prototypes[0], near.T.cov()), atol=1e-4, rtol=1e-4)
    svm = TranslatedSvm(svm_c=1)
    for own, data, counts in ((prototypes, features, [40, 50]), (prototypes[1:], features, [40, 50])):
        state = svm.learn(Fitting(None, None, {"means": own}, data, counts, {}))
        assert svm.scores(None, state, own).argmax(1).tolist() == list(range(len(own)))


def test_abds_all_class_loss_does_not_reach_the_encoder():
    abd, lesson, images = second_task(Abd, abd_weight=0.1)
    terms = abd.loss(lesson, images, LABELS)
    assert reached(terms["head"], abd.head.blocks[0]) and not reached(terms["head"], abd.encoder)
    assert terms["drift"].item() == pytest.approx(0, abs=1e-9)
    abd.encoder[0].weight.data *= 2
    assert not reached(abd.loss(lesson, images, LABELS)["drift"], abd.head)


def test_r_dfcil_keeps_angles_and_weighs_by_class_counts():
    points, rotation = torch.randn(6, 5), torch.linalg.qr(torch.randn(5, 5)).Q
    assert (
        relational_distillation(3 * points @ rotation + 7, points)
        < 1e-5
        < 0.1
        < relational_distillation(points.flip(0), points)
    )
    method, lesson, images = second_task(RDfcil, local_weight=0.5, hard_weight=0.15, relational_weight=0.5)
    method.encoder[0].weight.data *= 2
    aids = TrainingAids(64, 5)
    terms = method.representation_loss(aids, lesson, images, LABELS)
    # Two new classes give a = 1, and three old ones b = sqrt(1.5).
    expected = terms["local"] / 1.5**0.5 + 1.5**0.5 * (0.15 * terms["hard"] + 0.5 * terms["relational"])
    torch.testing.assert_close(terms["loss"], expected)
    assert aids.counts.tolist() == [2, 2, 2, 3, 3]


def test_ccil_balances_row_norms_and_matches_statistics():
    ccil, _, _ = second_task(Ccil, norm_weight=0.1)
    for block in ccil.head.blocks:
        block.weight.data = F.normalize(block.weight.data)
    assert ccil.head_penalty().item() == pytest.approx(0, abs=1e-6)
    ccil.head.blocks[1].weight.data *= 3
    assert ccil.head_penalty().item() == pytest.approx(0.1 * 5 * 2)
    means, features = torch.tensor([[1.0], [50.0]]), torch.tensor([[0.0], [2.0]])
    assert RunningStatistics(means, torch.ones(1, 1)).distance(features, torch.tensor([0, 0])) == 0
    # The mean moves a tenth of 10. The variance about it, (64 + 100) / 2, moves a tenth of the way from 1.
    assert RunningStatistics(means, torch.ones(1, 1)).distance(
        features + 10, torch.tensor([0, 0])
    ).item() == pytest.approx(1 + 8.1)


def test_the_batch_norm_loss_is_a_kl_over_every_layer():
    layer, inputs = nn.BatchNorm2d(1), torch.tensor([-1.0, 1.0]).view(2, 1, 1, 1)
    assert batch_norm_divergence(layer, inputs).item() == pytest.approx(0, abs=1e-6)
    expected = torch.distributions.kl_divergence(
        torch.distributions.Normal(0.0, 1.0), torch.distributions.Normal(3.0, 2.0)
    )
    torch.testing.assert_close(batch_norm_divergence(layer, 2 * inputs + 3), expected)
    old, generator = second_task(Abd, abd_weight=0)[1].teacher, ImageGenerator(4, 8)
    probe = partial(probed, old.encoder)
    assert len(probe(generator(4))[1]) == 20
    assert reached(generator_terms(old, generator(4), probe, Generator(), None)["loss"], generator)


def test_inversion_leaves_the_teacher_alone(tmp_path, monkeypatch):
    """With the teacher as the steps themselves load it."""
    invert, kinds = inversion.invert, []

    def watched(job, old, *rest):
        before = copy.deepcopy(old.state_dict())
        invert(job, old, *rest)
        torch.testing.assert_close(old.state_dict(), before, atol=0, rtol=0)
        assert all(parameter.grad is None for parameter in old.parameters())
        kinds.append(job.step.kind)

    for module in ("decoder", "generator"):
        monkeypatch.setattr(f"cl_core.vision.steps.train_{module}.invert", watched)
    compute(vision_config(tmp_path, ["pdr", "abd"]))
    assert kinds == ["train_decoder", "train_generator"]


@pytest.mark.parametrize("size", [8, 28, 32, 64, 224])
def test_decoders_and_generators_make_any_size(size):
    decoder = ConditionalDecoder(3, 8, Network(image_size=size))
    assert decoder(torch.tensor([0, 2])).shape == ImageGenerator(2, size)(2).shape == (2, 3, size, size)


def test_the_papers_decoder_has_its_seed_and_widths():
    layers = ConditionalDecoder(3, 512, Network(image_size=64)).layers
    assert layers[0].out_features == 512 * 4 * 4
    assert [block.shortcut.out_channels for block in layers[2:6]] == [512, 256, 128, 64]


def test_nearest_mean_ignores_a_prototypes_length():
    features, means = torch.randn(20, 4), torch.randn(3, 4)
    scores = [
        NearestMean().scores(None, {"means": x}, features) for x in (means, means * torch.tensor([[9.0], [1], [0.1]]))
    ]
    torch.testing.assert_close(*scores)


def change_by(tmp_path, function, **adapter):
    """An encoder change in which the new features are `function` of the old."""
    network, old = Network(image_size=8), nn.Sequential(nn.Flatten(), nn.Linear(192, 4)).requires_grad_(False)
    pixels = torch.randint(256, (40, 3, 8, 8), dtype=torch.uint8)
    change = object.__new__(EncoderChange)
    change.job = bare_job(tmp_path, Adapter(**adapter), Augmentation(autoaugment=False))
    change.old, change.new = (
        SimpleNamespace(encoder=x, network=network, head=SimpleNamespace(feature_size=4))
        for x in (old, lambda images: function(old(images)))
    )
    change.images = Images.__new__(Images)
    vars(change.images).update(_resident=pixels.permute(0, 2, 3, 1), labels=torch.zeros(len(pixels)), aspects=None)
    change.old_features, change.new_features = change.feature_pairs([augment.plain_view(pixels, network)])
    return change


@pytest.mark.parametrize("estimator", [Sdc(sdc_width=0.3), Adc(adc_images=10, adc_steps=3, adc_step_size=2)])
def test_a_common_move_is_recovered_exactly(tmp_path, estimator):
    move, prototypes = torch.randn(4), torch.randn(3, 4)
    torch.testing.assert_close(estimator.move(change_by(tmp_path, lambda z: z + move), prototypes), prototypes + move)


def test_sdc_follows_near_images_and_adc_draws_images_toward_the_prototype(tmp_path):
    change = change_by(tmp_path, lambda z: 2 * z)
    torch.testing.assert_close(
        Sdc(sdc_width=0.01).move(change, change.old_features[:1]), change.new_features[:1], atol=1e-2, rtol=0
    )
    images, prototype = augment.plain_view(change.images[:9], change.old.network), torch.ones(4)
    disguised = Adc(adc_images=9, adc_steps=1, adc_step_size=0.01).disguise(change, images.clone(), prototype)
    assert (disguised - images).norm().item() == pytest.approx(0.01, rel=0.02)
    assert (change.old.encoder(disguised) - prototype).norm() < (change.old.encoder(images) - prototype).norm()


@pytest.mark.parametrize("views", [None, 2])
def test_ldc_recovers_a_linear_change(tmp_path, views):
    matrix, prototypes = torch.randn(4, 4), torch.randn(3, 4)
    change = change_by(tmp_path, lambda z: z @ matrix, adapter_epochs=200, adapter_lr=0.1, adapter_views=views)
    torch.testing.assert_close(Ldc().move(change, prototypes), prototypes @ matrix, atol=0.01, rtol=0)


def test_pdr_learns_the_drift_where_only_decoded_images_reach(tmp_path):
    """The new task's features span two dimensions of four, and the prototypes lie in the other two."""
    matrix, prototypes = torch.randn(4, 4), torch.eye(4)[2:]
    change = change_by(tmp_path, lambda z: z @ matrix, adapter_epochs=300, adapter_lr=0.05)
    real = F.pad(torch.randn(40, 2), (0, 2))
    change.augmented_pairs = lambda *purpose: (real, real @ matrix)
    # The decoder's images are their own features here, and so need no encoder.
    change.old.encoder, change.new.encoder = nn.Identity(), lambda z: z @ matrix
    decoder = SimpleNamespace(draw_labels=lambda n: torch.arange(n) % 2, batches=lambda y, size: [prototypes[y]])
    change.decoder = lambda: (decoder, 20)
    ldc, pdr = ((x.move(change, prototypes) - prototypes @ matrix).norm() for x in (Ldc(), Pdr()))
    assert pdr < 0.01 and ldc > 1


def test_pdr_decodes_its_classes_and_the_oracle_has_no_error(tmp_path):
    settings = {
        "epochs": 10,
        "width": 8,
        "decoder_steps": 60,
        "decoder_batch_size": 16,
        "decoder_width": 16,
        "alpha": 1000,
        "decoder_lr": 0.02,
    }
    config = vision_config(tmp_path, ["ncm", "pdr", "oracle"], settings=settings, prototype_error=True)
    rows = read_csv(build(config) / "diagnostics.csv")
    found = {(row["method"], row["name"]): float(row["value"]) for row in rows if row["step"] == "2"}
    assert found["oracle", "prototype_error_old"] == 0 < found["ncm", "prototype_error_old"]
    assert found["pdr", "intended_class_share"] > 0.8
    assert Image.open(tmp_path / "out/runs/s/o/pdr/seed0/images/step2.png").size == (8 * 10 + 2, 3 * 10 + 2)


def test_each_image_has_its_own_crop_and_flip():
    image = torch.arange(1, 65, dtype=torch.uint8).view(1, 1, 8, 8).expand(900, 3, 8, 8)
    views = augment.augment(image, 8, Augmentation(crop_padding=1, brightness=0, autoaugment=False))
    crops = [F.pad(image[0], [1] * 4)[:, y : y + 8, x : x + 8] for y in range(3) for x in range(3)]
    counts = [(views == view).flatten(1).all(1).sum().item() for crop in crops for view in (crop, crop.flip(2))]
    assert sum(counts) == 900 and min(counts) > 25
