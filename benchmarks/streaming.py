"""Peak host memory of preparing and learning one task of ImageNet-sized images, at two sizes ten times apart.

    .venv/bin/python benchmarks/streaming.py [IMAGES_IN_THE_LARGER_SET]

The encoder is narrow and sees small crops. On a GPU its activations are not host memory, and here they would only
hide what the data path takes.
"""

import json
import multiprocessing
import resource
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

from cl_core.config.load import load_project
from cl_core.jobs.execute import execute
from cl_core.plan.planner import make_plan
from cl_core.store.steps import AnyStep
from cl_core.store.store import Store

CLASSES = 10


def write_images(folder: Path, count: int) -> None:
    stream = np.random.RandomState(0)
    for index in range(count):
        file = folder / str(index % CLASSES) / f"{index}.jpg"
        file.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(stream.randint(0, 256, (4, 4, 3), np.uint8)).resize((256, 256), Image.NEAREST).save(file)


def peak_megabytes(step: AnyStep, store: Store) -> float:
    execute(step, store, lambda message: None)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def measure(count: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_images(folder / "images" / "train", count)
        write_images(folder / "images" / "test", CLASSES)
        study = {
            "recipe": "resnet18_imagenet",
            "dataset": "set",
            "methods": ["finetune"],
            "orders": {"o": {"tasks": 1}},
        }
        study["settings"] = {"width": 8, "image_size": 16, "first_epochs": 1}
        config = {
            "output": name,
            "run": ["s"],
            "datasets": {"set": {"path": f"{name}/images"}},
            "studies": {"s": study},
        }
        plan = make_plan(load_project(Path(__file__).parent.parent, [], config))
        peaks = {}
        for step in list(plan.steps.values())[:2]:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                peaks[step.kind] = round(process.submit(peak_megabytes, step, Store(folder / "store")).result())
        print(json.dumps({"images": count, "decoded_mb": round(count * 256 * 256 * 3 / 2**20), "peak_mb": peaks}))


if __name__ == "__main__":
    larger = int(sys.argv[1]) if len(sys.argv) > 1 else 13_000
    measure(larger // 10)
    measure(larger)
