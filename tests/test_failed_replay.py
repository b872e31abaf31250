"""A method whose replay failed stops, or is marked wherever it is reported."""

import pytest
import torch
from support import STEADY_IMAGES, build, compute, plan_of, read_csv, steps_of, text_config, vision_config

from cl_core.errors import UserError
from cl_core.store.store import Store
from cl_core.text.kinds import GenerateReplay
from cl_core.vision.kinds import TrainDecoder, TrainGenerator
from cl_core.vision.steps.train_generator import covered_class_share

UNTRAINED = {"epochs": 1, "lr": 1e-6, "decision_epochs": 1}
STRICT = {"allow_failed_replay": False}
CURE = "set `allow_failed_replay: true`"


@pytest.mark.parametrize("method", ["pcgr", "pcll", "dcl", "lamol_t", "lamol_g", "acm"])
def test_a_text_method_without_a_usable_sample_stops_before_it_trains_on(tmp_path, method):
    config = text_config(tmp_path, [method], settings=UNTRAINED | {"decision": "reuse"})
    with pytest.raises(UserError, match=rf"no pseudo-sample of colours is usable \(\d+ malformed\). Train .*{CURE}"):
        compute(config | STRICT)
    assert len(Store(tmp_path / "out/store").ids("train_task")) == 1


def test_going_on_makes_nothing_twice_and_marks_the_method_everywhere(tmp_path):
    views = {"tables": {"gain": {"kind": "paired", "baseline": "finetune"}}, "figures": {"curve": {"kind": "curve"}}}
    config = text_config(tmp_path, ["finetune", "pcgr"], settings=UNTRAINED, **views)
    with pytest.raises(UserError, match=r"What was generated is in \S+generate_replay"):
        compute(config | STRICT)
    assert "generate_replay" not in {step.kind for step in compute(config).pending.values()}
    # The mark comes from the steps, so it outlasts the permission.
    folder = build(config | STRICT)
    for name in ("summary.md", "summary.tex", "summary.txt", "cost.md", "gain.md"):
        text = " ".join((folder / name).read_text().split())
        assert "PCGR (replay failed)" in text and "Finetune (replay" not in text
        assert "In 1 run of the methods marked (replay failed), the generated examples could not" in text
    for file in (folder / "runs.csv", folder / "summary.csv", tmp_path / "out/figures/s/curve.csv"):
        assert {(row["method"], row["replay_failed"]) for row in read_csv(file)} == {("finetune", "0"), ("pcgr", "1")}


@pytest.mark.parametrize(
    ("ratio", "counts", "cause"),
    [
        (0.2, {"requested": 4, "kept": 1, "malformed": 40}, None),
        (0, {"requested": 0, "kept": 0}, None),
        (0.2, {"requested": 4, "kept": 0, "malformed": 1}, None),  # LAMOL-g wrote three of other tasks.
        (0.01, {"requested": 0, "kept": 0}, "`replay_ratio` is too low to give a even one"),
        (0.2, {"requested": 4, "kept": 0, "malformed": 4, "slotless": 40}, "40 slotless). Set `drop_slotless: false`"),
    ],
)
def test_what_counts_as_failed_for_text(ratio, counts, cause):
    found = GenerateReplay.failed_replay({"replay": {"replay_ratio": ratio}}, {"replay": {"a": counts}})
    assert cause in found if cause else found is None


@pytest.mark.parametrize(
    ("share", "classes", "loss", "fails"),
    [
        (0.37, 20, "prototype", True),
        (0.53, 20, "prototype", False),
        (0.7, 2, "prototype", True),
        (1, 1, "prototype", False),
        (0.1, 10, "classifier", False),
    ],
)
def test_a_decoder_must_get_half_way_from_chance(share, classes, loss, fails):
    facts = {"intended_class_share": share, "classes": classes}
    assert bool(TrainDecoder.failed_replay({"decoder": {"decoder_loss": loss}}, facts)) == fails


@pytest.mark.parametrize(
    ("method", "cause"),
    [("pdr", "decoded images of 5 classes .* `decoder_rounds`"), ("abd", "like noise.* `generator_steps`")],
)
def test_an_image_method_whose_images_miss_their_classes_stops(tmp_path, method, cause):
    settings = {"decoder_lr": 1e-9, "generator_lr": 1e-9, "cross_entropy_over": "all_classes"}
    config = vision_config(tmp_path, [method], settings=settings, orders={"o": {"first": 5, "then": 1}})
    with pytest.raises(UserError, match=f"{cause}.*{CURE}"):
        compute(config | STRICT)
    assert [row["replay_failed"] for row in read_csv(build(config) / "runs.csv")] == ["1"]


def test_a_decoder_trains_on_only_while_it_must(tmp_path):
    settings = {"epochs": 10, "decoder_steps": 15, "decoder_batch_size": 16, "decoder_width": 16, "decoder_lr": 0.02}
    config = vision_config(tmp_path, ["once", "pdr", "longer"], settings=STEADY_IMAGES | settings | {"alpha": 0.01})
    config["methods"] = {"once": {"base": "pdr"}, "pdr": {"decoder_rounds": 8}}
    config["methods"]["longer"] = {"base": "pdr", "decoder_rounds": 9}
    config["methods"]["once"]["decoder_rounds"] = 1
    store = compute(config).store
    once, mended, longer = (store.record(step.id) for step in steps_of(plan_of(config), "train_decoder"))
    assert once["facts"]["intended_class_share"] < 2 / 3 <= mended["facts"]["intended_class_share"]
    assert 1 < mended["facts"]["rounds"] == len(mended["facts"]["curves"]) < 8
    assert mended["facts"]["curves"]["invert"] == once["facts"]["curves"]["invert"]
    assert mended["sha256"] == longer["sha256"]


def test_a_class_is_covered_from_a_tenth_of_an_even_share():
    class Old:
        encoder = class_logits = staticmethod(lambda x: x)
        task_sizes = (4,)

    # An even share of 200 images is 50.
    logits = torch.eye(4).repeat_interleave(torch.tensor([191, 5, 4, 0]), dim=0)
    assert covered_class_share(Old, lambda count: logits, 200) == 0.5
    assert TrainGenerator.failed_replay({}, {"covered_class_share": 0.5})
    assert not TrainGenerator.failed_replay({}, {"covered_class_share": 0.6, "divergence_left": 0.5})
    assert not TrainGenerator.failed_replay({}, {}), "an earlier release did not measure it"
