"""What a run of any family offers once it is finished."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cl_core.bundle import COMMAND
from cl_core.errors import UserError
from cl_core.files import new_folder
from cl_core.metrics.labels import Naming
from cl_core.use.finished import FinishedRun

if TYPE_CHECKING:
    import pandas
    from torch import Tensor

EXPORT_FORMAT = 1
RANK_COLUMNS = ["input", "rank", "label", "probability"]
Ranking = tuple[list[str], "Tensor"]
"""The labels that compete, and for each input their log-probabilities, up to a constant."""


class Predictor:
    names: list[str]
    """The tasks of a text run, or the classes of a vision run, in the order learned."""
    labels: list[str]
    """The classes, or the labels of those text tasks whose answers are labels."""
    naming: Naming

    def __init__(self, run: FinishedRun, device: str) -> None:
        import torch

        try:
            torch.zeros(1, device=device)
        except (RuntimeError, AssertionError) as error:
            raise UserError(
                f"cannot use the device {device!r} ({error!s:.120}). Choose cpu or a visible GPU."
            ) from None
        self._run, self.device = run, device

    def predict(self, inputs: Any, task: str | None = None) -> list[str]:
        """An answer per text, or a class name per image. An image is a path, a PIL image or an array of pixels.

        `inputs` is a list, a Series or a DataFrame.
        """
        items = self._listed(inputs, task)
        return self._predict(items, task) if items else []

    def rank(self, inputs: Any, k: int = 5, task: str | None = None) -> "pandas.DataFrame":
        """Each input's `k` likeliest labels, the best first."""
        import pandas

        if isinstance(k, bool) or not hasattr(k, "__index__") or k < 1:
            raise UserError(f"the number of labels to rank is {k!r}. Give a whole number from 1 up.")
        if not (items := self._listed(inputs, task)):
            return pandas.DataFrame(columns=RANK_COLUMNS)
        labels, scores = self._ranking(items, task, k)
        chances, places = (
            (self._inverse_temperature() * scores.double()).softmax(dim=1),
            _best_first(scores)[:, :k].tolist(),
        )
        rows = [
            (self._shown(item, at), rank, labels[place], chances[at, place].item())
            for at, item in enumerate(items)
            for rank, place in enumerate(places[at], start=1)
        ]
        return pandas.DataFrame(rows, columns=RANK_COLUMNS)

    def export(self, folder: str | Path) -> None:
        """Write the model into a new or empty folder. It appears whole or not at all."""
        with new_folder(Path(folder)) as draft:
            self._export(draft)

    def _listed(self, inputs: Any, task: str | None) -> list[Any]:
        if isinstance(inputs, str | bytes | dict) or not hasattr(inputs, "__len__") or not getattr(inputs, "ndim", 1):
            raise UserError("the inputs must be a list, a Series or a DataFrame. Put a single one in [brackets].")
        if not hasattr(inputs, "notna"):
            return list(inputs)
        filled = inputs.astype(object).where(inputs.notna(), None)
        return self._of_frame(filled, task) if filled.ndim == 2 else list(filled)

    def _predict(self, inputs: list[Any], task: str | None) -> list[str]:
        labels, scores = self._ranking(inputs, task, 1)
        return [labels[place] for place in _best_first(scores)[:, 0].tolist()]

    def _inverse_temperature(self) -> float:
        if (found := self._run.store.record(self._run.evaluation)["facts"].get("sharpness")) is None:
            raise UserError(
                f"an earlier release scored {self._run.folder}, and measured nothing that turns its scores into "
                f"probabilities. Run `{COMMAND} redo {self._run.evaluation}` and then the study, both with its "
                "--configfile. That trains nothing."
            )
        if found == 1 and len(self.labels) > 1:
            warnings.warn(
                "the probabilities are not calibrated, since the data that this run was scored on could not tell its "
                "labels apart. Check that it names them as the training data does, and run the study again.",
                stacklevel=1,
            )
        return float(found)

    def _of_frame(self, frame: "pandas.DataFrame", task: str | None) -> list[Any]:
        raise NotImplementedError

    def _shown(self, item: Any, position: int) -> object:
        return item

    def _ranking(self, inputs: list[Any], task: str | None, k: int) -> Ranking:
        """Labels beyond the best `k` may be left at minus infinity, if they are negligible."""
        raise NotImplementedError

    def _export(self, folder: Path) -> None:
        raise NotImplementedError


def _best_first(scores: "Tensor") -> "Tensor":
    return scores.argsort(dim=1, descending=True, stable=True)
