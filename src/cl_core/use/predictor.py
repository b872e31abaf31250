"""What a text run and a vision run both offer once they are finished."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cl_core.errors import UserError
from cl_core.files import new_folder

EXPORT_FORMAT = 1


class Predictor:
    names: list[str]
    """The tasks of a text run, or the classes of a vision run, in the order learned."""

    def __init__(self, device: str) -> None:
        import torch

        try:
            torch.zeros(1, device=device)
        except (RuntimeError, AssertionError) as error:
            raise UserError(
                f"cannot use the device {device!r} ({error!s:.120}). Choose cpu or a visible GPU."
            ) from None
        self.device = device

    def predict(self, inputs: Sequence[Any], task: str | None = None) -> list[str]:
        """An answer per text, or a class name per image. An image is a path, a PIL image or an array of pixels."""
        if isinstance(inputs, str | bytes) or not hasattr(inputs, "__len__"):
            raise UserError("`predict` takes a list of inputs. Put a single one in [brackets].")
        return self._predict(list(inputs), task) if len(inputs) else []

    def export(self, folder: str | Path) -> None:
        """Write the model into a new or empty folder. It appears whole or not at all."""
        with new_folder(Path(folder)) as draft:
            self._export(draft)

    def _predict(self, inputs: list[Any], task: str | None) -> list[str]:
        raise NotImplementedError

    def _export(self, folder: Path) -> None:
        raise NotImplementedError
