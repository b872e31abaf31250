"""Prototype Decoding and Re-encoding: LDC's adapter, trained on decoded images of the old classes as well."""

import torch
from torch import Tensor

from cl_core.vision.drift.ldc import Ldc
from cl_core.vision.encoders.encoder_types import encoder_type
from cl_core.vision.prototypes import EncoderChange


class Pdr(Ldc):
    def __init__(self) -> None:
        self._decoded: tuple[Tensor, Tensor] | None = None

    def pairs(self, change: EncoderChange, view: int) -> tuple[Tensor, Tensor]:
        real = super().pairs(change, view)
        self._decoded = self._decoded or decoded_pairs(change)
        return torch.cat([real[0], self._decoded[0]]), torch.cat([real[1], self._decoded[1]])


def decoded_pairs(change: EncoderChange) -> tuple[Tensor, Tensor]:
    """The paper's set is fixed: as many images as the old classes had, with uniform labels."""
    decoder, old_images = change.decoder()
    change.seed("decoded images")
    labels = decoder.draw_labels(old_images)
    return change.feature_pairs(decoder.batches(labels, encoder_type(change.new.network).pass_size(change.device)))
