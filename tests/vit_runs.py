"""The ViT methods on given batches, outside a job, so that other code can take the same steps."""

from types import SimpleNamespace

import torch

from cl_core.config.vision import Network
from cl_core.train.learner import trained_parameters

WIDTH, SIDE, CLASSES = 64, 32, 3
LR = 0.05


def built(kind, head="linear", **options):
    torch.manual_seed(0)
    method = kind(Network(encoder="timm:test_vit", input_size=SIDE, head=head), None, **options)
    # A new ViT gives all images nearly the same features.
    for name, parameter in method.named_parameters():
        parameter.data += 0.1 * torch.randn_like(parameter) * ("blocks." in name)
    return method


def task_batches(task, size=6, count=3):
    stream = torch.Generator().manual_seed(task)
    labels = torch.arange(size * count) % CLASSES + CLASSES * task
    return list(
        zip(torch.randn(size * count, 3, SIDE, SIDE, generator=stream).split(size), labels.split(size), strict=True)
    )


def sizes_of(parameters):
    """The entries of a gradient from the largest down, which does not depend on how a network lays its weights out."""
    return torch.cat([x.grad.flatten() for x in parameters if x.grad is not None]).abs().sort(descending=True).values


def learn(method, batches, momentum=0.9):
    """Returns the loss and the gradient of each step of SGD."""
    images, labels = map(torch.cat, zip(*batches, strict=True))
    steps = []

    def fit(loss):
        optimiser = torch.optim.SGD(trained_parameters(method.train()), LR, momentum=momentum)
        for batch in batches:
            method.zero_grad()
            (value := loss(lesson, *batch)["loss"]).backward()
            steps.append((value.item(), sizes_of(method.parameters())))
            optimiser.step()
        method.eval()

    lesson = SimpleNamespace(fit=fit, bf16=False, device="cpu", one_epoch=lambda name: iter(batches))
    lesson.step, lesson.images = (
        SimpleNamespace(buffer=None),
        SimpleNamespace(counts=[len(labels) // CLASSES] * CLASSES),
    )
    lesson.features = torch.no_grad()(lambda: method.encoder(images[labels.argsort(stable=True)]))
    method.eval().learn(lesson)
    return steps


@torch.no_grad()
def scores(method, images):
    return method.eval().class_logits(method.encoder(images))
