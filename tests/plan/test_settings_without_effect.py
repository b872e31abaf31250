"""A setting that the model or the optimiser does not read is unread like any other, and stays in keys."""

import pytest
from support import checksums, compute, plan_of, small_backbone, steps_of, text_config, vision_config

from cl_core.errors import UserError
from cl_core.report.captions import notes

MLP = {"encoder": "mlp", "optimiser": "adam", "lr_decay": "cosine", "crop": "resized", "head": "linear"}
ON_AN_MLP = {
    "momentum": 0.5,
    "pooled_stages": 2,
    "stem_pool": True,
    "frozen_batch_norm": True,
    "lr_drop": 0.5,
    "milestones": [0.1],
    "first_milestones": [0.1],
    "crop_padding": 3,
    "head_scale": 2,
    "peft_scale": 3,
    "autoaugment_fill": 7,
}
ON_GPT2 = {"layers": 3, "width": 64, "heads": 4, "dropout": 0.5, "peft_scale": 3, "peft_layers": "query_value"}


@pytest.fixture(params=["text", "vision"])
def case(request, tmp_path):
    """From a study's keys to its config, and some settings that have no effect there."""
    if request.param == "vision":
        usual, make, unread = MLP, vision_config, ON_AN_MLP
    else:
        usual, make, unread = (
            {"backbone": str(small_backbone(tmp_path / "m", "gpt2")), "epochs": 1},
            text_config,
            ON_GPT2,
        )
    return lambda settings={}, **study: make(tmp_path, ["finetune"], settings=usual | settings, **study), unread


def test_they_change_no_byte_and_get_a_warning_and_no_caption(case):
    make, unread = case
    before, after = compute(make()), compute(make(unread))
    assert set(after.pending) and list(checksums(after.store, after.plan.steps).values()) == list(
        checksums(before.store, before.plan.steps).values()
    )
    study = after.plan.studies["s"]
    assert study.notes == [f"No method of this study reads the setting {name}." for name in unread]
    assert not [name for name in unread if f"{name} =" in notes(study)]


def test_a_sweep_of_one_stops(case):
    make, unread = case
    for name, value in unread.items():
        with pytest.raises(UserError, match=f"sweep.{name}: no method of this study reads this setting"):
            plan_of(make(sweep={name: [value]}))


def test_a_sweep_names_a_setting_only_where_it_is_read(tmp_path):
    sweep = {"optimiser": ["sgd", "adam"], "momentum": [0, 0.9]}
    plan = plan_of(vision_config(tmp_path, ["finetune", "simplecil"], sweep=sweep, stop_after=1))
    points = ["optimiser=sgd, momentum=0", "optimiser=sgd, momentum=0.9", "optimiser=adam"]
    assert list(plan.studies["s"].methods) == [*(f"finetune ({x})" for x in points), "simplecil"]
    assert len(steps_of(plan, "train_encoder")) == 4


def test_a_variant_of_one_stops(tmp_path):
    config = vision_config(tmp_path, ["own"], settings={"optimiser": "adam"})
    with pytest.raises(UserError, match=r"methods.own.momentum: finetune does not read this setting"):
        plan_of(config | {"methods": {"own": {"base": "finetune", "momentum": 0}}})


def test_a_plugin_reads_what_its_code_names(tmp_path):
    (package := tmp_path / "heavy_lab").mkdir()
    (package / "method.py").write_text("class Heavy:\n    beta = lambda lesson: lesson.settings.momentum\n")
    (package / "methods.yaml").write_text("vision: {heavy: {doc: x, part: {class: heavy_lab.method.Heavy}}}")
    config = vision_config(tmp_path, ["heavy"], settings={"optimiser": "adam"}, sweep={"momentum": [0, 0.9]})
    assert len(plan_of(config | {"plugins": [str(package)]}).studies["s"].methods) == 2
