"""What a run of any family offers once it is finished."""

import warnings
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from cl_core.bundle import COMMAND
from cl_core.errors import UserError
from cl_core.files import new_folder
from cl_core.metrics.labels import Naming
from cl_core.use.finished import FinishedRun

if TYPE_CHECKING:
    import numpy
    import pandas
    from torch import Tensor

EXPORT_FORMAT = 1
RANK_COLUMNS = ["input", "rank", "label", "probability"]
Ranking = tuple[list[str], "Tensor"]
"""The labels that compete, and for each input their log-probabilities, up to a constant."""


class Predictor:
    """A trained model that answers texts or classifies images. Get one from `load_predictor`.

    Its methods take `inputs` as a list, an array, a Series or a DataFrame. A text is a string. An image is a path, a
    PIL image or an array of pixels. Inputs are prepared in the same way as the run's test data was.
    """

    names: list[str]
    """The tasks of a text run, or the classes of an image run, in the order in which they were learned."""
    labels: list[str]
    """The labels that the model can predict. For an image run these are its classes. For a text run they come from the
    tasks whose answers are [labels](../explanation/predictions.md#labels-and-probabilities)."""
    naming: Naming
    """The run's rules for which spellings count as [one label](data.md#labels), including the study's `rename`."""

    def __init__(self, run: FinishedRun, device: str) -> None:
        import torch

        try:
            torch.zeros(1, device=device)
        except (RuntimeError, AssertionError) as error:
            raise UserError(
                f"cannot use the device {device!r} ({error!s:.120}). Choose cpu or a visible GPU."
            ) from None
        self._run = run
        self.device = device
        """The torch device that the model computes on, as given to `load_predictor`."""

    @overload
    def predict(self, inputs: Any, task: str | None = None) -> list[str]: ...

    @overload
    def predict(self, inputs: Any, task: str | None = None, *, keep: float | None) -> list[str | None]: ...

    def predict(self, inputs: Any, task: str | None = None, *, keep: float | None = None) -> list[Any]:
        """Return an answer for each text, or a class name for each image.

        `task` names the task that the inputs belong to. A text run needs it if some of its tasks have free-text
        answers, or if all have the same labels. An image run takes it only under `scenario: task`, where the tasks are
        called `task1`, `task2` and so on.

        `keep` lets the model withhold an answer. With `keep=0.95`, the threshold is set so that 95% of the inputs that
        the run was scored on would get a label. An input whose best score is below that threshold gets `None`.
        """
        if keep is not None and (isinstance(keep, bool) or not isinstance(keep, Real) or not 0 < float(keep) <= 1):
            raise UserError(
                f"`keep` is {keep!r}. Give the share of known inputs that should get a label, such as 0.95. "
                "It must be above 0 and at most 1."
            )
        if not (items := self._listed(inputs, task)):
            return []
        if keep is None:
            return self._predict(items, task)
        threshold = self._threshold(keep, task)
        labels, scores = self._best_with_scores(items, task)
        return [x if score >= threshold else None for x, score in zip(labels, scores, strict=True)]

    def features(self, inputs: Any, task: str | None = None) -> "numpy.ndarray":
        """Return the model's features as an array with one row for each input.

        For an image, these are the encoder's output. For a text, they are the language model's last hidden states,
        averaged over the input's tokens. Under `nearest_embedding` they are the sentence embedding. With `task`, a
        language model reads the text after that task's prompt.
        """
        if not (items := self._listed(inputs, task)):
            raise UserError("`inputs` is empty. Pass at least one input to get features.")
        return self._features(items, task).cpu().numpy()

    def rank(self, inputs: Any, k: int = 5, task: str | None = None) -> "pandas.DataFrame":
        """Return the `k` likeliest labels of each input, the best first.

        The DataFrame has the columns `input`, `rank`, `label` and `probability`. `task` is as for `predict`. [Labels
        and probabilities](../explanation/predictions.md#labels-and-probabilities) explains how the probabilities are
        computed.
        """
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

    def prototypes(self) -> "dict[str, numpy.ndarray]":
        """Return the stored prototype of each class, as a dict from the class's name to a vector.

        The vectors lie in the same space as `features`. They are the prototypes that this model's classifier was given,
        so those of old classes have been moved by the method's drift estimator, if it has one. Compare them with the
        mean `features` of a class's images to see how far they are off. If several tasks brought the same class, you
        get the mean of its prototypes, weighted by their numbers of images.

        A text run, or an image run that classifies with its head, raises a `UserError`.
        """
        raise UserError(
            "this run keeps no class prototypes to classify with. Only an image run whose classifier is not `head` "
            "does, such as a run of `ncm`, `ldc` or `pdr`."
        )

    def export(self, folder: str | Path) -> None:
        """Write the model into a new or empty folder, in a form that loads without cl-core.

        This does the same as `cl-core export`. The folder's `README.md` shows how to load the model. If the export
        fails, no partial files are left behind.
        """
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
        return best_labels(*self._ranking(inputs, task, 1))

    def _threshold(self, keep: float, task: str | None) -> float:
        import numpy

        if any(row["split"] == "test" for row in self._run.history.scores):
            warnings.warn(
                "this run was scored on test data, so the threshold of `keep` was fitted to the test data. To fit it "
                "to other data, run the study with `split: validation`.",
                stacklevel=1,
            )
        return float(numpy.interp(100 * (1 - keep), range(101), self._known_scores(task)))

    def _known_scores(self, task: str | None) -> list[float]:
        """The percentiles of the best scores of the inputs that the run was scored on."""
        found: list[float] = self._measured("known_scores", "no scores from which `keep` could set its threshold")
        return found

    def _best_with_scores(self, inputs: list[Any], task: str | None) -> tuple[list[str], list[float]]:
        """Unlike a probability, a score can be low for all labels at once."""
        labels, scores = self._ranking(inputs, task, 1)
        return best_labels(labels, scores), scores.amax(dim=1).tolist()

    def _measured(self, fact: str, lack: str) -> Any:
        if (found := self._run.store.record(self._run.evaluation)["facts"].get(fact)) is None:
            raise UserError(
                f"an earlier release scored {self._run.folder}, and measured {lack}. Run `{COMMAND} redo "
                f"{self._run.evaluation}` and then the study, both with its --configfile. That trains nothing."
            )
        return found

    def _inverse_temperature(self) -> float:
        found = self._measured("sharpness", "no temperature that turns its scores into probabilities")
        if found == 1 and len(self.labels) > 1:
            warnings.warn(
                "the probabilities are not calibrated, since no temperature could be fitted to the data that this run "
                "was scored on. Check that this data spells its labels as the training data does, and run the study "
                "again.",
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

    def _features(self, inputs: list[Any], task: str | None) -> "Tensor":
        raise NotImplementedError

    def _export(self, folder: Path) -> None:
        raise NotImplementedError


def best_labels(labels: list[str], scores: "Tensor") -> list[str]:
    return [labels[place] for place in _best_first(scores)[:, 0].tolist()]


def _best_first(scores: "Tensor") -> "Tensor":
    return scores.argsort(dim=1, descending=True, stable=True)
