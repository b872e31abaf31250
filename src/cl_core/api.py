"""The public Python API: a study's scores as a DataFrame, and a finished run as a predictor. See docs/reference/python.md."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from cl_core.errors import UserError, unknown
from cl_core.use.family import tools_of
from cl_core.use.finished import FinishedRun
from cl_core.use.predictor import Predictor

if TYPE_CHECKING:
    import pandas

__all__ = ["Predictor", "UserError", "load_predictor", "load_scores", "run_studies", "save"]

NAME_COLUMNS = (
    "group",
    "order",
    "method",
    "task",
    "class",
    "mistaken_for",
    "split",
    "metric",
    "name",
    "warning",
    "devices",
    "unscored_tasks",
)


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
    run: str | Path,
    device: str = "cpu",
    *,
    step: int | None = None,
    store: str | Path | None = None,
    backbone: str | Path | None = None,
) -> Predictor:
    """The model after a run's last task, or after the task with the number `step`, counted from 1.

    `run` is the run's folder, such as results/runs/STUDY/ORDER/METHOD/seed0, or a saved state.
    `store` and `backbone` say where the steps and a pretrained language model lie, if they have moved.
    """
    finished = FinishedRun(Path(run), Path(store) if store else None, step)
    return tools_of(finished.family).predictor(finished, device, Path(backbone) if backbone else None)


def save(
    run: str | Path,
    folder: str | Path,
    *,
    allow_old_data: bool = False,
    store: str | Path | None = None,
    backbone: str | Path | None = None,
) -> list[str]:
    """Write what a finished run needs in order to predict and to go on. Returns notes on what the state holds."""
    from cl_core.use.saving import save_run

    finished = FinishedRun(Path(run), Path(store) if store else None)
    return save_run(finished, Path(folder), allow_old_data, Path(backbone) if backbone else None)


def run_studies(*configs: Mapping[str, Any] | str | Path, cores: int | Literal["all"] = "all", gpus: int = 4) -> None:
    """Run configs or their files through Snakemake, each laid over those before.

    A DataFrame may stand wherever a table's path does.
    """
    from cl_core.launch.calling import call_snakemake

    call_snakemake(configs, cores, gpus)
