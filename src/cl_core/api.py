"""The public Python API. docs/reference/python.md is generated from its docstrings."""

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
    "probe",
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
    """Return one of a study's tables as a DataFrame.

    `output` is the config's output folder. `table` is the name of a CSV file in `<output>/tables/<study>`, such as
    `scores`, `runs` or `summary`. [Outputs](outputs.md) describes the tables. Columns that hold names are read as text,
    so a class called `007` or `NA` keeps that name.
    """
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
    """Load the model of a finished run, and return it as a `Predictor`.

    `run` is the run's folder, such as `results/runs/STUDY/ORDER/METHOD/seed0`, or a saved state. `device` is a torch
    device, such as `cuda:0`.

    By default you get the model as it was after the last task. With `step=N` you get it as it was after task N, counted
    from 1.

    If the store or the pretrained language model has moved since training, give its new folder as `store` or
    `backbone`.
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
    """Write a saved state, from which a run can predict and [learn further tasks](../how-to/continue.md) without the
    store.

    This does the same as `cl-core save`. `folder` must be new or empty. A method that keeps real training examples,
    such as ER, is refused unless `allow_old_data` is true. `run`, `store` and `backbone` are as for `load_predictor`.

    Returns a list of warnings about what the saved state holds.
    """
    from cl_core.use.saving import save_run

    finished = FinishedRun(Path(run), Path(store) if store else None)
    return save_run(finished, Path(folder), allow_old_data, Path(backbone) if backbone else None)


def run_studies(*configs: Mapping[str, Any] | str | Path, cores: int | Literal["all"] = "all", gpus: int = 4) -> None:
    """Run studies with Snakemake, and return when their tables have been written.

    Each config is a mapping or the path of a YAML file, and overrides the configs before it. In a mapping, you may give
    a DataFrame wherever the path of a table is expected.

    `cores` is passed to Snakemake as `--cores`, and `gpus` as `--resources gpu=`. See [GPUs](../explanation/gpus.md). A
    faulty config or a failed job raises a `UserError`.
    """
    from cl_core.launch.calling import call_snakemake

    call_snakemake(configs, cores, gpus)
