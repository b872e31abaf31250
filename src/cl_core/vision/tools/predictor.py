"""Labels new images with a finished vision run, and exports it."""

import logging
import warnings
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from cl_core.errors import UserError
from cl_core.files import write_json, write_text
from cl_core.jobs.devices import sound_kernels
from cl_core.metrics.labels import CASED, Naming
from cl_core.store.steps import PROTOTYPES, Ref
from cl_core.store.tensors import save_tensors
from cl_core.use.finished import FinishedRun
from cl_core.use.predictor import EXPORT_FORMAT, Predictor, Ranking
from cl_core.vision.batching.augment import in_grey, plain_view
from cl_core.vision.classifiers import Classifier, State
from cl_core.vision.data.columns import Columns
from cl_core.vision.data.decoding import Decoding
from cl_core.vision.data.folders import picture_of
from cl_core.vision.data.pixels import Picture, decode, in_rgb, is_deep, read_content, upright
from cl_core.vision.encoders.encoder_types import BATCH_SIZE
from cl_core.vision.kinds import EvaluateVision
from cl_core.vision.objective import Objective
from cl_core.vision.steps.checkpoints import weights_of
from cl_core.vision.steps.evaluate_vision import classifier_state
from cl_core.vision.steps.loading import folded_network, frozen_network


class Pipeline(nn.Module):
    """From bytes as N x H x W x 3 to a score per class, and the features."""

    def __init__(self, objective: Objective, classifier: Classifier, state: State) -> None:
        super().__init__()
        self.objective, self.classifier, self.state = objective, classifier, nn.Module()
        for name, value in classifier.prepare(state).items():
            self.state.register_buffer(name, value.contiguous())

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        pixels = in_grey(pixels) if self.objective.network.channels == 1 else pixels
        features = self.objective.encoder(plain_view(pixels.permute(0, 3, 1, 2), self.objective.network))
        return self.classifier.scores(self.objective, dict(self.state.named_buffers()), features), features


class ImagePredictor(Predictor):
    def __init__(self, run: FinishedRun, device: str) -> None:
        super().__init__(run, device)
        self._step = run.store.step(Ref[EvaluateVision](run.evaluation))
        run.import_parts(Ref(run.evaluation), self._step.parents.encoder)
        self._network = run.store.step(self._step.parents.encoder).network
        self.names = self.labels = list(dict.fromkeys(self._step.answers))
        self.naming = Naming.of(self._step.rename or {}, {"classes": CASED})
        tasks = self._step.tasks if self._step.gives_task and self._step.tasks else []
        self._tasks = {f"task{n}": [self._step.classes.index(x) for x in own] for n, own in enumerate(tasks, start=1)}
        """The places of each one's scores, if the run must be told the task."""
        self._size = self._network.stored_side
        settings = run.described()["settings"]
        self._decoding, self._fit = Decoding(settings.get("pixel_range"), settings.get("bands")), settings.get("fit")
        self._pipeline = self._load().to(device)

    def _load(self) -> Pipeline:
        store, parents = self._run.store, self._step.parents
        objective, state = folded_network(store, self._step, "cpu"), classifier_state(store, parents, "cpu")
        return Pipeline(objective, self._step.classifier.build(), state).eval()

    def prototypes(self) -> dict[str, np.ndarray]:
        state = classifier_state(self._run.store, self._step.parents, "cpu")
        if "means" not in state:
            return super().prototypes()
        answers, means, counts = np.array(self._step.answers), state["means"].numpy(), state["counts"].numpy()
        rows = {name: answers == name for name in self.labels}
        return {name: np.average(means[x], axis=0, weights=counts[x]).astype(means.dtype) for name, x in rows.items()}

    def _of_frame(self, frame: Any, task: str | None) -> list[Any]:
        names = list(map(str, frame.columns))
        column = names[0] if len(names) == 1 else Columns().find("image", names, Path("the DataFrame"))
        if column is None:
            raise UserError(
                f"the DataFrame has no column `path` or `image`. Pass one of {', '.join(names)} as a Series."
            )
        return list(frame.iloc[:, names.index(column)])

    def _shown(self, item: Any, position: int) -> object:
        """An image that no file holds goes by its position."""
        return str(item) if isinstance(item, str | Path) else getattr(item, "filename", "") or position

    def _ranking(self, inputs: list[Any], task: str | None, k: int) -> Ranking:
        scores, answers, places = self._outputs(inputs, task)[0], self._step.answers, dict[str, list[int]]()
        # A class that several tasks brought has a score for each, of which the best counts.
        for place in self._tasks[task] if task else range(len(answers)):
            places.setdefault(answers[place], []).append(place)
        return list(places), torch.stack([scores[:, own].amax(dim=1) for own in places.values()], dim=1)

    def _features(self, inputs: list[Any], task: str | None) -> Tensor:
        return self._outputs(inputs, next(reversed(self._tasks), None) if task is None else task)[1]

    @sound_kernels()
    def _outputs(self, inputs: list[Any], task: str | None) -> list[Tensor]:
        """The scores and the features."""
        if task is not None and not self._tasks:
            raise UserError("this run chooses among all its classes, and takes no task. Remove it.")
        if self._tasks:
            if task not in self._tasks:
                raise UserError(f"this run must be told the task. Give one of: {', '.join(self._tasks)}.")
            objective = self._pipeline.objective
            objective.select_task(min(list(self._tasks).index(task), len(objective.task_sizes) - 1))
        parts = []
        for first in range(0, len(inputs), BATCH_SIZE):
            numbered = enumerate(inputs[first : first + BATCH_SIZE], start=first + 1)
            pixels = np.stack([self._pixels(image, f"image {number}") for number, image in numbered])
            parts.append([x.cpu() for x in self._pipeline(torch.from_numpy(pixels).to(self.device))])
        return [torch.cat(own) for own in zip(*parts, strict=True)]

    def _export(self, folder: Path) -> None:
        store, parents = self._run.store, self._step.parents
        if self._tasks and type(self._pipeline.objective).select_task is not Objective.select_task:
            raise UserError(
                "this network changes with the task, and an export can hold only one. Use `cl-core save` instead."
            )
        save_tensors(folder / "model.safetensors", weights_of(frozen_network(store, self._step, "cpu")))
        if stored := classifier_state(store, parents, "cpu"):
            save_tensors(folder / PROTOTYPES, stored)
        description = {"format": EXPORT_FORMAT, "classes": self._step.answers, "input_size": self._size}
        description |= {"network": self._network.model_dump(), "classifier": self._run.setting("classifier")}
        description |= (
            vars(self._decoding) | {"fit": self._fit or "crop"} | ({"tasks": self._tasks} if self._tasks else {})
        )
        write_json(folder / "config.json", description)
        write_text(
            folder / "README.md", files("cl_core.vision.tools").joinpath("image_export.md").read_text(encoding="utf-8")
        )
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

    def _pixels(self, image: Any, name: str) -> np.ndarray:
        if isinstance(image, str | Path):
            image, name = read_content(picture_of("", Path(image))), str(image)
        elif isinstance(image, Picture):
            image, name = read_content(image), image.name
        elif isinstance(image, Image.Image):
            if self._decoding == Decoding():
                return decode(upright(image), name, self._size, self._fit)
            image = np.asarray(
                upright(image) if self._decoding.bands or is_deep(image) else in_rgb(upright(image), name)
            )
        elif (image := np.asarray(image)).ndim != 2 and (
            image.ndim != 3 or not (self._decoding.bands or image.shape[2] in (1, 3, 4))
        ):
            raise UserError(f"{name} has the shape {image.shape}. Give height x width, or height x width x channels.")
        return decode(self._decoding.applied(image, name), name, self._size, self._fit)
