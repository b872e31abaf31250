"""The keys under `trackers`."""

from typing import Literal

from pydantic import PositiveInt

from cl_core.config.base import Model


class Wandb(Model):
    """Weights & Biases. It takes your API key from `wandb login` or from the variable `WANDB_API_KEY`."""

    project: str = "cl-core"
    """The project that the runs are sent to."""
    entity: str | None = None
    """The user or team that owns the project. Null means your default entity."""
    mode: Literal["online", "offline"] | None = None
    """`online` or `offline`. `offline` writes to `<output>/wandb`, from where `wandb sync` can upload the runs later.
    Null follows the variable `WANDB_MODE`."""


class Mlflow(Model):
    """MLflow, on a tracking server or in a local file."""

    uri: str | None = None
    """The tracking URI. Null means the variable `MLFLOW_TRACKING_URI` if it is set, and otherwise
    `<output>/mlflow.db`."""
    experiment: str | None = None
    """The name of the MLflow experiment. Null means the study's name."""


class Trackers(Model):
    """The experiment trackers that receive each study's curves, scores and settings once its tables are written."""

    wandb: Wandb | None = None
    """Send runs to Weights & Biases. Write `{}` for the defaults, or give the keys below."""
    mlflow: Mlflow | None = None
    """Send runs to MLflow. Write `{}` for the defaults, or give the keys below."""
    patience: PositiveInt = 120
    """The number of seconds that a tracker may take to accept one run. If it takes longer, the remaining runs are sent
    by the next command."""

    def chosen(self) -> dict[str, Wandb | Mlflow]:
        return {name: own for name, own in (("wandb", self.wandb), ("mlflow", self.mlflow)) if own}
