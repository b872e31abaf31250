"""Labels new images with a finished vision run, and exports it."""

import logging
import warnings
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor, nn

from cl_core.config.vision import Network
from cl_core.errors import UserError
from cl_core.runtime.files import write_json, write_text
from cl_core.runtime.finished import FinishedRun
from cl_core.runtime.predictor import EXPORT_FORMAT, Predictor
from cl_core.runtime.steps import build_part
from cl_core.runtime.store import PROTOTYPES
from cl_core.runtime.tensors import load_tensors, save_tensors, state_of
from cl_core.vision.augment import plain_view
from cl_core.vision.classifiers import Classifier, State
from cl_core.vision.data.folders import picture_of
from cl_core.vision.data.pixels import decode, to_uint8
from cl_core.vision.evaluate import STATE_FILES
from cl_core.vision.folding import fold_batch_norms
from cl_core.vision.networks import BATCH_SIZE, place
from cl_core.vision.objective import Objective, restore


class Pipeline(nn.Module):
    """From bytes as N x H x W x 3 to a score per class, and the features."""

    def __init__(self, objective: Objective, classifier: Classifier, state: State) -> None:
        super().__init__()
        self.objective, self.classifier, self.state = objective, classifier, nn.Module()
        for name, value in classifier.prepare(state).items():
            self.state.register_buffer(name, value.contiguous())

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        features = self.objective.encoder(plain_view(pixels.permute(0, 3, 1, 2), self.objective.network))
        return self.classifier.scores(self.objective, dict(self.state.named_buffers()), features), features


class ImagePredictor(Predictor):
    def __init__(self, run: FinishedRun, device: str) -> None:
        super().__init__(device)
        self._run, self._network = run, Network(**run.record("encoder")["settings"]["network"])
        self.names = run.evaluation["settings"]["classes"]
        self._size = self._network.stored_size or self._network.image_size
        self._pipeline = self._load().to(device)

    def _objective(self) -> Objective:
        return (
            restore(self._run.record("encoder")["settings"], self._run.parent("encoder")).eval().requires_grad_(False)
        )

    def _stored(self) -> dict[str, Tensor]:
        roles = [role for role in STATE_FILES if role in self._run.evaluation["parents"]]
        return {
            name: x for role in roles for name, x in load_tensors(self._run.parent(role) / STATE_FILES[role]).items()
        }

    def _load(self) -> Pipeline:
        objective = self._objective()
        fold_batch_norms(objective.encoder)
        classifier = build_part(self._run.evaluation["settings"]["classifier"])
        return Pipeline(place(objective, "cpu"), classifier, self._stored()).eval()

    def _predict(self, inputs: list[Any], task: str | None) -> list[str]:
        if task is not None:
            raise UserError("a vision run chooses among all its classes, and takes no task. Remove it.")
        labels: list[int] = []
        for first in range(0, len(inputs), BATCH_SIZE):
            numbered = enumerate(inputs[first : first + BATCH_SIZE], start=first + 1)
            pixels = np.stack([_pixels(image, f"image {number}", self._size) for number, image in numbered])
            labels += self._pipeline(torch.from_numpy(pixels).to(self.device))[0].argmax(dim=1).tolist()
        return [self.names[label] for label in labels]

    def _export(self, folder: Path) -> None:
        save_tensors(folder / "model.safetensors", state_of(self._objective()))
        if stored := self._stored():
            save_tensors(folder / PROTOTYPES, stored)
        description = {"format": EXPORT_FORMAT, "classes": self.names, "input_size": self._size}
        description |= {"network": self._network.model_dump(), "classifier": self._run.setting("classifier")}
        write_json(folder / "config.json", description)
        write_text(folder / "README.md", files("cl_core.vision").joinpath("export.md").read_text(encoding="utf-8"))
        pipeline, example = self._load(), torch.zeros(2, self._size, self._size, 3, dtype=torch.uint8)
        # This fills the cache of channel moments, which tracing would fill with its stand-ins.
        pipeline(example)
        logging.getLogger("torch.onnx").setLevel(logging.ERROR)
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(
                pipeline,
                (example,),
                folder / "model.onnx",
                input_names=["pixels"],
                output_names=["scores", "features"],
                dynamic_shapes=[{0: "images"}],
                external_data=False,
                verbose=False,
            )


def _pixels(image: Any, name: str, size: int) -> np.ndarray:
    if isinstance(image, str | Path):
        return decode(picture_of("", Path(image)).content(), str(image), size)
    if isinstance(image, Image.Image):
        return decode(ImageOps.exif_transpose(image), name, size)
    array = np.asarray(image)
    if array.ndim != 2 and (array.ndim != 3 or array.shape[2] not in (1, 3, 4)):
        raise UserError(f"{name} has the shape {array.shape}. Give height x width, or height x width x channels.")
    return decode(to_uint8(array[..., 0] if array.shape[2:] == (1,) else array, name), name, size)
