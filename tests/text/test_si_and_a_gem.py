"""SI and A-GEM on text, against plain loops over the same batches."""

import pytest
import torch
from support import compute, text_config

from cl_core.text.methods.a_gem import AGem
from cl_core.text.methods.si import Si
from cl_core.train.updating import flattened


def test_si_weighs_each_weight_by_its_share_in_the_fall_of_the_loss(tmp_path, monkeypatch):
    seen, methods, update = [], [], Si.update

    def watched(self, lesson, step):
        before, gradient = self.flat_parameters().detach().double(), step.gradient.double()
        update(self, lesson, step)
        seen.append((before, gradient, self.flat_parameters().detach().double(), float(step.terms["penalty"])))
        methods.append(self)

    monkeypatch.setattr(Si, "update", watched)
    compute(text_config(tmp_path, ["si"], settings={"epochs": 2}))
    first, second = seen[:4], seen[4:]
    path = sum(-gradient * (after - before) for before, gradient, after, _ in first)
    importance = path.clamp(min=0) / ((first[-1][2] - first[0][0]) ** 2 + 1e-3)
    torch.testing.assert_close(methods[0].importance.double(), importance, rtol=1e-3, atol=1e-5)
    expected = [float(importance @ (before - first[-1][2]) ** 2) for before, *_ in second]
    assert [penalty for *_, penalty in second] == pytest.approx(expected, rel=1e-3) and expected[-1] > 0


def test_a_gem_leaves_no_gradient_that_would_raise_the_buffers_loss(tmp_path, monkeypatch):
    cosines, project = [], AGem.before_update

    def watched(self, lesson, step):
        before = step.gradient.clone()
        project(self, lesson, step)
        if self.buffer.count:
            loss = self.lm.mean_loss(self.buffer.sample(lesson), "answer")
            reference = flattened(torch.autograd.grad(loss, step.parameters))
            cosines.append([float(torch.cosine_similarity(x, reference, dim=0)) for x in (before, step.gradient)])

    monkeypatch.setattr(AGem, "before_update", watched)
    # A draw takes the whole buffer, so the reference is the one that the method used.
    compute(text_config(tmp_path, ["a_gem"], settings={"replay_batch_size": 100}))
    assert min(before for before, _ in cosines) < -0.01
    assert [after for _, after in cosines] == pytest.approx([max(before, 0) for before, _ in cosines], abs=1e-3)
