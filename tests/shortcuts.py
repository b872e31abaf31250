"""Ways to spare a test of every method the work that it does not check. They hold in this process and its forks."""

from contextlib import contextmanager

import pytest


@contextmanager
def uncounted():
    """Counting operations takes a fifth of the time of networks as small as these. Their records then say 0."""
    from cl_core.jobs.flops import Flops

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Flops, "__enter__", lambda self: self)
        patch.setattr(Flops, "__exit__", lambda self, *error: None)
        yield


@contextmanager
def shallow_resnets():
    """A tiny ResNet's time goes with its number of layers. Of its five blocks without a stride, this keeps the last."""
    from support import RECIPES
    from torch import nn
    from torchvision.models.resnet import BasicBlock

    def block(inputs, outputs, *strided):
        is_kept = strided or inputs == 8 * RECIPES["vision"]["width"]
        return BasicBlock(inputs, outputs, *strided) if is_kept else nn.Identity()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("cl_core.vision.encoders.built_in.BasicBlock", block)
        yield


@contextmanager
def last_text_task_cut(task, most):
    """A task must be learned well only if a later one replays it. So `task` trains for at `most` epochs."""
    from cl_core.text.lesson import Lesson

    fit = Lesson.fit

    def brief_fit(lesson, loss, stage="train", epochs=None, *given, **named):
        epochs = min(most, epochs or lesson.settings.epochs) if lesson.task == task else epochs
        fit(lesson, loss, stage, epochs, *given, **named)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Lesson, "fit", brief_fit)
        yield
