"""The LwF family as the field writes it: a DataLoader with PIL transforms, and each method trained on its own."""

import copy
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.data import DataLoader, Dataset, TensorDataset
from torchvision import transforms

from cl_core.config.vision import Network
from cl_core.vision.inversion.decoder import ConditionalDecoder
from cl_core.vision.objective import Objective
from cl_core.vision.parts.attack import push_toward

NETWORK = Network()
PLAIN = transforms.Compose([transforms.ToTensor(), transforms.Normalize(NETWORK.mean, NETWORK.std)])
AUGMENTED = transforms.Compose(
    [
        transforms.RandomCrop(32, padding=4),
        transforms.RandomHorizontalFlip(),
        transforms.ColorJitter(brightness=63 / 255),
        transforms.AutoAugment(transforms.AutoAugmentPolicy.CIFAR10),
        PLAIN,
    ]
)


class Pictures(Dataset):
    """Held in memory as arrays, as CIFAR is."""

    def __init__(self, file: Path, classes: Sequence[int], transform: Any) -> None:
        with np.load(file) as arrays:
            chosen = np.isin(arrays["labels"], classes)
            self.images, self.labels = arrays["images"][chosen], arrays["labels"][chosen]
        self.transform = transform

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        return self.transform(Image.fromarray(self.images[index])), self.labels[index]


def loader(file: Path, classes: Sequence[int], batch_size: int, augmented: bool) -> DataLoader:
    pictures, workers = Pictures(file, classes, AUGMENTED if augmented else PLAIN), min(8, torch.get_num_threads())
    return DataLoader(pictures, batch_size, shuffle=augmented, num_workers=workers, persistent_workers=augmented)


def device_of(model: nn.Module) -> torch.device:
    return next(model.parameters()).device


def lwf_loss(model: Objective, teacher: Objective | None, images: Tensor, labels: Tensor) -> Tensor:
    logits, old = model.head(model.encoder(images)), model.old_classes
    loss = F.cross_entropy(logits[:, old:], labels - old)
    if teacher is None:
        return loss
    targets = (teacher.head(teacher.encoder(images)) / 2).softmax(dim=1)
    return loss - 10 * (targets * (logits[:, :old] / 2).log_softmax(dim=1)).sum() / len(images)


def descend(optimiser: torch.optim.Optimizer, loss: Tensor) -> float:
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    return loss.item()


def epoch(model: Objective, teacher: Objective | None, batches: DataLoader, optimiser: torch.optim.Optimizer) -> None:
    device = device_of(model.train())
    for images, labels in batches:
        descend(optimiser, lwf_loss(model, teacher, images.to(device), labels.to(device)))


@torch.no_grad()
def features(model: Objective, batches: DataLoader) -> Tensor:
    return torch.cat([model.eval().encoder(images.to(device_of(model))) for images, _ in batches])


def class_means(model: Objective, batches: DataLoader) -> Tensor:
    found, labels = features(model, batches), torch.from_numpy(batches.dataset.labels)
    return torch.stack([found[labels == label].mean(dim=0) for label in labels.unique()])


def adapt(old: Objective, new: Objective, prototypes: Tensor, loaders: Sequence[DataLoader], lr: float) -> Tensor:
    adapter = nn.Linear(prototypes.shape[1], prototypes.shape[1], bias=False).to(prototypes.device)
    optimiser = torch.optim.Adam(adapter.parameters(), lr)
    for images, _ in (batch for _ in range(20) for batches in loaders for batch in batches):
        with torch.no_grad():
            before, after = (model.eval().encoder(images.to(prototypes.device)) for model in (old, new))
        descend(optimiser, F.mse_loss(adapter(before), after))
    return adapter(prototypes).detach()


def decoder_loss(old: Objective, images: Tensor, labels: Tensor, prototypes: Tensor, settings: dict) -> Tensor:
    terms = []

    def hook(layer: nn.BatchNorm2d, inputs: tuple[Tensor]) -> None:
        mean, variance = inputs[0].mean(dim=(0, 2, 3)), inputs[0].var(dim=(0, 2, 3), correction=0) + 1e-8
        running = layer.running_var + 1e-8
        terms.append(
            ((variance / running).log() + (running + (layer.running_mean - mean) ** 2) / variance - 1).mean() / 2
        )

    hooks = [x.register_forward_pre_hook(hook) for x in old.modules() if isinstance(x, nn.BatchNorm2d)]
    logits = F.normalize(old.encoder(images)) @ F.normalize(prototypes).T / settings["decoder_temperature"]
    for handle in hooks:
        handle.remove()
    return sum(terms) + settings["alpha"] * F.cross_entropy(logits, labels)


def decoder_step(
    old: Objective, decoder: ConditionalDecoder, prototypes: Tensor, optimiser: torch.optim.Optimizer, settings: dict
) -> None:
    labels = decoder.draw_labels(settings["decoder_batch_size"])
    descend(optimiser, decoder_loss(old, decoder(labels).contiguous(), labels, prototypes, settings))


def decoded(old: Objective, prototypes: Tensor, count: int, settings: dict) -> DataLoader:
    decoder = ConditionalDecoder(len(prototypes), settings["decoder_width"], old.network).to(prototypes.device)
    optimiser = torch.optim.Adam(decoder.parameters(), settings["decoder_lr"])
    for _ in range(settings["decoder_steps"]):
        decoder_step(old, decoder, prototypes, optimiser, settings)
    labels = decoder.requires_grad_(False).draw_labels(count)
    images = torch.cat(list(decoder.batches(labels, 128))).contiguous()
    return DataLoader(TensorDataset(images, labels), 128, shuffle=True)


def moved(
    method: str, old: Objective, new: Objective, prototypes: Tensor, train: Path, task: range, settings: dict
) -> Tensor:
    plain = loader(train, task, 128, False)
    if method in ("ldc", "pdr"):
        count = len(plain.dataset) // len(task) * len(prototypes)
        more = [decoded(old, prototypes, count, settings)] if method == "pdr" else []
        return adapt(old, new, prototypes, [loader(train, task, 128, True), *more], settings["adapter_lr"])
    before = features(old, plain)
    if method == "sdc":
        weights = (-torch.cdist(prototypes, before).square() / 0.18).exp() + 1e-5
        return prototypes + weights @ (features(new, plain) - before) / weights.sum(dim=1, keepdim=True)
    drifts = []
    for prototype in prototypes:
        nearest = (before - prototype).norm(dim=1).argsort()[:100].tolist()
        images = torch.stack([plain.dataset[index][0] for index in nearest]).to(prototypes.device)
        images = push_toward(old.encoder, images, prototype, 3, 25)
        with torch.no_grad():
            drifts.append((new.encoder(images) - old.encoder(images)).mean(dim=0))
    return prototypes + torch.stack(drifts)


def run(method: str, train: Path, test: Path, tasks: Sequence[range], settings: dict, device: str) -> float:
    """One method from start to end, scored after each task. Returns its last accuracy."""
    model, old, prototypes = Objective(Network(**{key: settings[key] for key in Network.model_fields})), None, None
    for task in tasks:
        model.add_task(len(task))
        epochs, lr = (settings["epochs"], settings["lr"]) if old else (2 * settings["epochs"], settings["first_lr"])
        optimiser = torch.optim.SGD(model.to(device).parameters(), lr, momentum=0.9, weight_decay=2e-4)
        schedule = torch.optim.lr_scheduler.MultiStepLR(optimiser, [round(x * epochs) for x in settings["milestones"]])
        batches = loader(train, task, settings["batch_size"], True)
        for _ in range(epochs):
            epoch(model, old, batches, optimiser)
            schedule.step()
        if method != "lwf":
            means = class_means(model, loader(train, task, 128, False))
            if old and method != "ncm":
                prototypes = moved(method, old, model, prototypes, train, task, settings)
            prototypes = torch.cat([prototypes, means]) if old else means
        scored = loader(test, range(task.stop), 128, False)
        directions = model.head.weight if method == "lwf" else prototypes
        predicted = (features(model, scored) @ F.normalize(directions).T).argmax(dim=1).cpu().numpy()
        old = copy.deepcopy(model).eval().requires_grad_(False)
    return float((predicted == scored.dataset.labels).mean())
