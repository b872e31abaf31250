"""Where the recipe `gpt2` follows PCGR's release."""

import math

import pytest
import torch
from support import build, compute, plan_of, steps_of, text_config

from cl_core.api import load_predictor
from cl_core.config.text import Replay, Shift
from cl_core.errors import UserError
from cl_core.text.method import Draft
from cl_core.text.steps.generate_replay import _judge
from cl_core.text.steps.update_prototypes import shifted


def test_only_intent_tasks_ask_their_question(tmp_path):
    study = {"recipe": "gpt2", "methods": ["pcgr"], "fwt": False, "orders": {"o": ["e2enlg", "clinc", "dstc8"]}}
    plan = plan_of({"output": str(tmp_path / "out"), "run": ["s"], "studies": {"s": study}})
    assert [steps_of(plan, "train_task")[-1].backbone.prompt_of(x) for x in study["orders"]["o"]] == [
        'In the "e2enlg" task:',
        'In the "clinc" task, which intent category best describes:',
        'In the "dstc8" task:',
    ]


def test_a_tasks_own_prompt_is_used_and_leaves_earlier_tasks_finished(tmp_path):
    config = text_config(tmp_path, ["lamol_t"])
    before = steps_of(compute(config).plan, "train_task")
    config["studies"]["s"]["settings"] = {"task_prompts": {"pets": " what does it do:"}}
    assert [a.id == b.id for a, b in zip(before, steps_of(plan_of(config), "train_task"), strict=True)] == [True, False]
    build(config)
    template = load_predictor(tmp_path / "out/runs/s/o/lamol_t/seed0")._method.lm.template
    assert [template.tokenizer.decode(template.prompt(x)[1:]) for x in ("colours", "pets")] == [
        " colours:",
        " what does it do:",
    ]
    config["studies"]["s"]["settings"] = {"task_prompts": {"pest": "x"}}
    with pytest.raises(UserError, match="Did you mean 'pets'"):
        plan_of(config)


def test_the_floor_is_added_to_each_value_of_the_spreads_kernel():
    # The new task's points lie 1, 1, e^8 and e^8 from their mean. The first two come twice as far out.
    old = torch.tensor([[1.0], [-1], [math.exp(8)], [-math.exp(8)]]).double()
    new, near, far = old * torch.tensor([[2], [2], [1], [1]]), 1 + 0.5, math.exp(-8 / 2) + 0.5
    settings = Shift(shift_mean=False, shift_scale_width=1, shift_scale_floor=0.5)
    _, stds = shifted(torch.zeros(1, 1).double(), torch.ones(1, 1).double(), old, new, settings)
    assert stds.item() == pytest.approx(2 ** (near / (near + far)))


def test_slotless_samples_are_dropped_only_on_request():
    draft = Draft("", ("hello there", "No slot in this sentence."), "t")
    assert [_judge(draft, set(), Replay(drop_slotless=x)) for x in (False, True)] == ["kept", "slotless"]
