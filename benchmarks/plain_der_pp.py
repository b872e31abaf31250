"""DER++ on Split MNIST as a plain loop over tensors in memory, for small_steps.py.

.venv/bin/python benchmarks/plain_der_pp.py FOLDER SEEDS BUFFER DRAW
"""

import gzip
import random
import sys
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

SIZE, REPLAYED, ALPHA = int(sys.argv[3]), int(sys.argv[4]), 0.2


def read(folder: Path, split: str) -> tuple[Tensor, Tensor]:
    files = {f"{split}-images-idx3-ubyte.gz": 16, f"{split}-labels-idx1-ubyte.gz": 8}
    images, labels = (
        torch.frombuffer(bytearray(gzip.decompress((folder / name).read_bytes())), dtype=torch.uint8, offset=start)
        for name, start in files.items()
    )
    return images.view(-1, 784) / 255, labels.long()


def run(seed: int, images: Tensor, labels: Tensor) -> nn.Module:
    torch.manual_seed(seed)
    random.seed(seed)
    net = nn.Sequential(nn.Linear(784, 100), nn.ReLU(), nn.Linear(100, 100), nn.ReLU(), nn.Linear(100, 10))
    for layer in net[::2]:
        nn.init.xavier_uniform_(layer.weight)
        nn.init.zeros_(layer.bias)
    optimiser, seen = torch.optim.SGD(net.parameters(), lr=0.03), 0
    held, held_labels, held_logits = torch.zeros(SIZE, 784), torch.zeros(SIZE).long(), torch.zeros(SIZE, 10)
    for task in range(5):
        own = (labels // 2 == task).nonzero()[:, 0]
        for batch in own[torch.randperm(len(own))].split(10):
            logits = net(images[batch])
            loss = F.cross_entropy(logits, labels[batch])
            if seen:
                first, second = (torch.randperm(min(seen, SIZE))[:REPLAYED] for _ in range(2))
                loss = loss + ALPHA * F.mse_loss(net(held[first]), held_logits[first])
                loss = loss + F.cross_entropy(net(held[second]), held_labels[second])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            for at, image in enumerate(batch.tolist()):
                if (slot := seen if seen < SIZE else random.randint(0, seen)) < SIZE:
                    held[slot], held_labels[slot], held_logits[slot] = images[image], labels[image], logits.data[at]
                seen += 1
    return net


if __name__ == "__main__":
    torch.set_num_threads(1)
    train, (images, labels) = (read(Path(sys.argv[1]), split) for split in ("train", "t10k"))
    for seed in range(int(sys.argv[2])):
        print(f"{100 * (run(seed, *train)(images).argmax(dim=1) == labels).float().mean():.2f}")
