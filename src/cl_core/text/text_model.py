"""What a language model and a sentence encoder have in common."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from torch import nn

from cl_core.data.models import downloaded_revision
from cl_core.jobs.job import AnyJob
from cl_core.store.frozen import leave_unstored
from cl_core.text.model.sequences import Template


class TextModel(nn.Module):
    model: Any
    template: Template
    width: int
    is_encoder_decoder = is_sharded = False

    def __init__(self, folder: Path | None) -> None:
        super().__init__()
        self.revision = downloaded_revision(folder) if folder else None
        self.graph_job: Callable[[], AnyJob] | None = None
        """Set while generation may record its steps. It is a function, so that a copy of the model shares the job."""

    @property
    def device(self) -> str:
        return str(self.model.device)

    def freeze_for_good(self) -> None:
        """The pretrained weights never train, and stay out of checkpoints."""
        for module in self.model.requires_grad_(False).modules():
            leave_unstored(module)

    def save_activation_memory(self) -> None:
        """By activation checkpointing, in a model that trains."""
