"""How varied a PDR run's first decoder is within a class, and whether its BatchNorm loss can tell.

.venv/bin/python benchmarks/decoder_spread.py results/runs/decoder_spread/cold5/*/seed100
"""

import json
import sys
from pathlib import Path

import torch
from cl_core.store.finished import FinishedRun

from cl_core.store.tensors import load_weights
from cl_core.vision.batching.augment import plain_view
from cl_core.vision.batching.images import Images
from cl_core.vision.inversion.decoder import ConditionalDecoder
from cl_core.vision.inversion.probing import probed
from cl_core.vision.steps.loading import frozen_network


def within_classes(values: torch.Tensor, counts: list[int]) -> torch.Tensor:
    return torch.stack([part.flatten(1).var(dim=0).sum() for part in values.split(counts)]).mean()


@torch.no_grad()
def main(run: Path) -> None:
    store = FinishedRun(run, None).store
    name = next(x for x in json.loads((run / "run.json").read_bytes())["steps"] if x.startswith("train_decoder"))
    step = store.step(name)
    old, taught = frozen_network(store, step.parents.encoder, "cpu"), store.step(step.parents.encoder)
    images = Images(store.folder(taught.parents.images), taught.task, 0, "cpu")
    decoder = ConditionalDecoder(len(taught.task), step.decoder.decoder_width, old.network).eval()
    load_weights(store.folder(name), decoder)
    torch.manual_seed(0)
    real = plain_view(images[torch.arange(len(images))], old.network)
    repeated = torch.cat([part[:1].expand_as(part) for part in real.split(images.counts)])
    true = old.encoder(real)
    for kind, batch in {"real": real, "one real image a class": repeated, "decoded": decoder(images.labels)}.items():
        features, divergences = probed(old.encoder, batch)
        pixels, spread = (
            within_classes(own, images.counts) / within_classes(other, images.counts)
            for own, other in ((batch, real), (features, true))
        )
        print(
            f"{run.parent.name}, {kind}: {pixels:.2f} of the real variance in pixels, {spread:.2f} in features, "
            f"BatchNorm loss {divergences.sum():.2f}"
        )


if __name__ == "__main__":
    for folder in sys.argv[1:]:
        main(Path(folder))
