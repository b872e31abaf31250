"""The keys under `trackers`."""

from typing import Literal

from pydantic import PositiveInt

from cl_core.config.base import Model


class Wandb(Model):
    """Weights & Biases. It takes your key from `wandb login` or `WANDB_API_KEY`."""

    project: str = "cl-core"
    """The project that gets the runs."""
    entity: str | None = None
    """Its user or team. Null takes your default."""
    mode: Literal["online", "offline"] | None = None
    """`offline` writes to `<output>/wandb`, for `wandb sync`. Null obeys `WANDB_MODE`."""


class Mlflow(Model):
    """MLflow."""

    uri: str | None = None
    """The tracking server or store. Null takes `MLFLOW_TRACKING_URI`, or else `<output>/mlflow.db`."""
    experiment: str | None = None
    """Null takes the study's name."""


class Trackers(Model):
    """Where each study's curves, scores and settings are sent, once its tables are written."""

    wandb: Wandb | None = None
    """`{}`, or the keys below."""
    mlflow: Mlflow | None = None
    """`{}`, or the keys below."""
    patience: PositiveInt = 120
    """The seconds that a tracker may take over one run. The rest is then left for the next command."""

    def chosen(self) -> dict[str, Wandb | Mlflow]:
        return {name: own for name, own in (("wandb", self.wandb), ("mlflow", self.mlflow)) if own}
