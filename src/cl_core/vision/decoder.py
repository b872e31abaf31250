"""PDR's decoder, which turns class prototypes back into images, and the step that trains it."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cl_core.config.vision import Network
from cl_core.jobs.job import Job
from cl_core.store.steps import PROTOTYPES, Facts
from cl_core.store.tensors import load_tensors, load_weights
from cl_core.train.optimise import Terms
from cl_core.train.seeding import seed_torch
from cl_core.vision import layer_moments
from cl_core.vision.augment import normalise
from cl_core.vision.inversion import Inversion, Probe, invert, save_grid
from cl_core.vision.networks import cosines, encode, place
from cl_core.vision.objective import frozen_network
from cl_core.vision.steps import DecoderFacts, ReencodePrototypes, SampleFeatures, TrainDecoder, needed_share

CHECKED_IMAGES = 500
ALPHA_PER_ROUND = 4


class UpBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, upsample: bool) -> None:
        super().__init__()
        self.resize = nn.Upsample(scale_factor=2) if upsample else nn.Identity()
        self.body = nn.Sequential(
            nn.BatchNorm2d(inputs),
            nn.ReLU(),
            self.resize,
            nn.Conv2d(inputs, outputs, 3, padding=1, bias=False),
            nn.BatchNorm2d(outputs),
            nn.ReLU(),
            nn.Conv2d(outputs, outputs, 3, padding=1),
        )
        self.shortcut = nn.Conv2d(inputs, outputs, 1, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return self.body(x) + self.resize(self.shortcut(x))


class ConditionalDecoder(nn.Module):
    """Noise and a class embedding, a seed of side 4 to 8, and at least four residual blocks up to the image's size."""

    def __init__(self, classes: int, width: int, network: Network) -> None:
        super().__init__()
        self.network = network
        doublings = int(math.log2(network.image_size / 4))
        side = math.ceil(network.image_size / 2**doublings)
        depth = max(4, doublings)
        channels = [width, *(width // 2 ** min(block, 3) for block in range(depth))]
        self.embedding = nn.Embedding(classes, width)
        self.layers = nn.Sequential(
            nn.Linear(2 * width, width * side * side),
            nn.Unflatten(1, (width, side, side)),
            *(UpBlock(channels[i], channels[i + 1], upsample=i >= depth - doublings) for i in range(depth)),
            nn.BatchNorm2d(channels[-1]),
            nn.ReLU(),
            nn.Conv2d(channels[-1], 3, 3, padding=1),
            nn.Sigmoid(),
        )

    def forward(self, labels: Tensor) -> Tensor:
        embedded = self.embedding(labels)
        size = self.network.image_size
        images = self.layers(torch.cat([torch.randn_like(embedded), embedded], dim=1))
        return normalise(255 * images[:, :, :size, :size], self.network)

    def draw_labels(self, count: int) -> Tensor:
        return torch.randint(self.embedding.num_embeddings, (count,), device=self.embedding.weight.device)

    def batches(self, labels: Tensor, batch_size: int) -> Iterator[Tensor]:
        self.eval()
        return (self(part) for part in labels.split(batch_size))


def train_decoder(job: Job[TrainDecoder, DecoderFacts]) -> None:
    settings, parents = job.step.decoder, job.step.parents
    old = frozen_network(job.store, parents.encoder, job.device)
    stored = load_tensors(job.store.folder(parents.prototypes) / PROTOTYPES, job.device)
    prototypes, old_images = stored["means"], int(stored["counts"].sum())
    seed_torch(*job.step.stream, "decoder weights")
    decoder = place(ConditionalDecoder(len(prototypes), settings.decoder_width, old.network), job.device)

    def loss(alpha: float, probe: Probe) -> Terms:
        labels = decoder.draw_labels(settings.decoder_batch_size)
        features, divergences = probe(decoder(labels))
        logits = cosines(features, prototypes) if settings.decoder_loss == "prototype" else old.class_logits(features)
        prototype = F.cross_entropy(logits / settings.decoder_temperature, labels)
        batch_norm = divergences.sum()
        return {"loss": batch_norm + alpha * prototype, "batch_norm": batch_norm, "prototype": prototype}

    steps = settings.decoder_steps or settings.decoder_epochs * math.ceil(old_images / settings.decoder_batch_size)
    plan = Inversion(
        steps,
        settings.decoder_batch_size,
        settings.decoder_lr,
        settings.decoder_precision,
        stored.get(layer_moments.NAME),
    )
    classes = torch.arange(len(prototypes), device=job.device)
    labels = classes.repeat(math.ceil(CHECKED_IMAGES / len(classes)))
    for done in range(settings.decoder_rounds):
        stage = f"{plan.stage}_{done + 1}" if done else plan.stage
        weighted = partial(loss, settings.alpha * ALPHA_PER_ROUND**done)
        invert(job, old, decoder.train().requires_grad_(), replace(plan, stage=stage), weighted)
        seed_torch(*job.step.stream, "decoder check")
        features = encode(old.encoder, decoder.requires_grad_(False).batches(labels, settings.decoder_batch_size))
        share = (cosines(features, prototypes).argmax(dim=1) == labels).float().mean().item()
        job.facts |= {"intended_class_share": share, "rounds": done + 1}
        if share >= needed_share(len(classes)):
            break
    job.facts |= {"classes": len(classes), "old_images": old_images}
    save_grid(job, old, decoder(classes[:20].repeat_interleave(8)), columns=8)


def load_decoder(job: Job[ReencodePrototypes | SampleFeatures, Facts], network: Network) -> ConditionalDecoder:
    store, step = job.store, job.step.parents.decoder
    assert step, "its entry needs `decoder` in `uses`"
    decoder = ConditionalDecoder(store.facts(step)["classes"], store.step(step).decoder.decoder_width, network)
    load_weights(store.folder(step), decoder)
    return place(decoder, job.device).requires_grad_(False)
