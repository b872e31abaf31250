"""Merging, against the rules applied to all task vectors at once."""

import os
import runpy
from pathlib import Path

import pytest
import torch
from support import compute, plan_of, small_backbone, steps_of, text_config, vision_config

from cl_core.jobs.job import Job
from cl_core.text.steps.loading import frozen_method
from cl_core.train.lora.adapters import Lora
from cl_core.train.merging.magmax import LargestMagnitude
from cl_core.train.merging.task_arithmetic import SumOfVectors
from cl_core.train.merging.ties import TrimElectMerge
from cl_core.train.updating import flattened
from cl_core.vision.steps.loading import frozen_network

SCALES = {"task_arithmetic": 0.4, "ties": 1, "magmax": 0.5}


def plainly(method, vectors):
    if method == "task_arithmetic":
        return vectors.sum(dim=0)
    if method == "magmax":
        return vectors.flip(0).gather(0, vectors.flip(0).abs().argmax(dim=0, keepdim=True))[0]
    least = vectors.abs().sort(descending=True).values[:, vectors.shape[1] // 5, None]
    kept = vectors * (vectors.abs() >= least)
    agrees = kept * kept.sum(dim=0) > 0
    return (kept * agrees).sum(dim=0) / agrees.sum(dim=0).clamp(min=1)


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (SumOfVectors(), [7, -2, 0, 2, 6]),
        (LargestMagnitude(), [4, -5, -3, 1, 6]),
        # The third weight's signs tie, and most others are positive.
        (TrimElectMerge(ties_density=0.4), [3.5, -5, 3, 1, 6]),
    ],
)
def test_a_rule_on_numbers_worked_out_by_hand(rule, expected):
    for vector in ([4.0, 2, 3, 1, 0], [0, -5, -3, 0, 6], [3, 1, 0, 1, 0]):
        rule.absorb(torch.tensor(vector, dtype=torch.float))
    assert rule.merged().tolist() == expected


def weights(network):
    """With the adapters added to their matrices."""
    deltas = Lora(network).delta() if Lora(network).layers else {}
    named = {name.replace(".base_layer", ""): x.detach().clone() for name, x in network.named_parameters()}
    for name, delta in deltas.items():
        is_linear = isinstance(network.get_submodule(name).get_base_layer(), torch.nn.Linear)
        named[f"{name}.weight"] += (delta if is_linear else delta.T).detach()
    merged = [f"{name}.weight" for name in deltas] or list(named)
    return {name: named[name] for name in merged}


@pytest.mark.parametrize("method", SCALES)
@pytest.mark.parametrize("model", ["gpt2", "gpt2 with LoRA", "llama with LoRA", "resnet"])
def test_the_model_in_use_is_the_base_and_the_merged_task_vectors(tmp_path, monkeypatch, method, model):
    from cl_core.text.lesson import Lesson as TextLesson
    from cl_core.vision.lesson import Lesson as ImageLesson

    if model == "resnet":
        config, lesson = vision_config(tmp_path, [method], orders={"o": {"first": 2, "then": 2}}), ImageLesson
    else:
        config, lesson = text_config(tmp_path, [method], orders={"o": ["colours", "pets", "days"]}), TextLesson
        backbone = str(small_backbone(tmp_path / "backbone", model.split()[0]))
        own = {"base": "gpt2", "backbone": backbone, "epochs": 1, "lr": 1e-2}
        config["recipes"]["small"] = own | ({"peft_rank": 2} if "LoRA" in model else {})
    starts, ends, fit = [], [], lesson.fit

    def watched(self, loss, **options):
        starts.append(weights(loss.__self__.backbone()))
        fit(self, loss, **options)
        ends.append(weights(loss.__self__.backbone()))

    monkeypatch.setattr(lesson, "fit", watched)
    agenda = compute(config)
    names, run = list(starts[0]), agenda.plan.studies["s"].runs[0]
    starts, ends = (torch.stack([flattened(x.values()) for x in own]) for own in (starts, ends))
    # The first task of a network from scratch gives the base.
    starts, ends = (x[model == "resnet" :] for x in (starts, ends))
    torch.testing.assert_close(starts[1:], ends[:-1] if method == "magmax" else starts[:-1])
    step = agenda.plan[run.evaluations[-1][1]]
    if model == "resnet":
        used = frozen_network(agenda.store, step, "cpu").encoder
    else:
        used = frozen_method(Job(step, agenda.store, agenda.output, print), step.parents.model, step.answering).lm.model
        sizes = {agenda.store.record(x.id)["bytes"]["weights.safetensors"] for x in steps_of(agenda.plan, "train_task")}
        assert len(sizes) == 1
    expected = starts[0] + SCALES[method] * plainly(method, ends - starts[0])
    is_close = torch.isclose(flattened(used.get_parameter(name) for name in names), expected, atol=1e-6)
    # Rounding decides a few entries that are all but equal.
    assert is_close.float().mean() > 0.995 and (expected != starts[0]).float().mean() > 0.15


@pytest.mark.parametrize(("make", "kind"), [(text_config, "train_task"), (vision_config, "train_encoder")])
def test_a_sweep_of_the_scale_trains_once(tmp_path, make, kind):
    plan = plan_of(make(tmp_path, list(SCALES), sweep={"merge_scale": [0.2, 0.6, 1]}))
    assert len(steps_of(plan, kind)) == 2 * len(SCALES)
    assert len({run.evaluations[-1][1] for run in plan.studies["s"].runs}) == 3 * len(SCALES)


def test_the_rules_agree_with_magmaxs_own_code():
    """It holds the code of TIES and of task arithmetic too."""
    if not (folder := Path(os.environ.get("AUTHORS_CODE", "absent"), "magmax/src/merging")).is_dir():
        pytest.skip("AUTHORS_CODE does not name a folder with `magmax`")
    theirs = {name: x for file in ("ties", "task_vectors") for name, x in runpy.run_path(folder / f"{file}.py").items()}
    # Whole numbers, so that magnitudes and signs tie.
    vectors = torch.randint(-6, 8, (5, 4000), generator=torch.Generator().manual_seed(0)).float()
    wrapped = [theirs["TaskVector"](vector={"w": x}) for x in vectors]
    expected = {
        SumOfVectors(): sum(wrapped).vector["w"],
        LargestMagnitude(): theirs["merge_max_abs"](wrapped).vector["w"],
        TrimElectMerge(ties_density=0.2): theirs["merge_methods"]("topk", vectors, 20, "mass", "dis-mean"),
    }
    for rule, merged in expected.items():
        for vector in vectors:
            rule.absorb(vector)
        assert torch.equal(rule.merged(), merged)
