"""The public Python API: a study's scores as a DataFrame, and a finished run as a predictor. See docs/models.md."""

from pathlib import Path
from typing import TYPE_CHECKING

from cl_core.errors import UserError, unknown
from cl_core.store.finished import FinishedRun
from cl_core.store.predictor import Predictor

if TYPE_CHECKING:
    import pandas

__all__ = ["Predictor", "UserError", "load_predictor", "load_scores"]

NAME_COLUMNS = ("group", "order", "method", "task", "split", "metric", "name", "warning", "devices")


def load_scores(study: str, output: str | Path = "results", *, table: str = "scores") -> "pandas.DataFrame":
    """One of a study's tables, such as `scores`, `runs` or `summary`. Names stay text, even 007 and NA."""
    import pandas

    tables = Path(output, "tables")
    if not (tables / study).is_dir():
        raise UserError(f"{tables}: {unknown('study', study, (folder.name for folder in tables.glob('*/')))}")
    files = {file.stem: file for file in (tables / study).glob("*.csv")}
    if table not in files:
        raise UserError(f"{tables / study}: {unknown('table', table, files)}")
    as_text = dict.fromkeys(NAME_COLUMNS, str)
    return pandas.read_csv(files[table], dtype=as_text, keep_default_na=False, na_values="")


def load_predictor(
    run: str | Path, device: str = "cpu", *, store: str | Path | None = None, backbone: str | Path | None = None
) -> Predictor:
    """The model after a run's last task. `run` is its folder, such as results/runs/STUDY/ORDER/METHOD/seed0.

    `store` and `backbone` say where the steps and a pretrained language model lie, if they have moved.
    """
    return predictor_of(FinishedRun(Path(run), Path(store) if store else None), device, backbone)


def predictor_of(finished: FinishedRun, device: str, backbone: str | Path | None) -> Predictor:
    if finished.is_text:
        from cl_core.text.predictor import TextPredictor

        return TextPredictor(finished, device, Path(backbone) if backbone else None)
    from cl_core.vision.predictor import ImagePredictor

    return ImagePredictor(finished, device)
