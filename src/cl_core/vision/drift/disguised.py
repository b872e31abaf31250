"""The drift of `pdr_max`: the closed form, fitted also on new images that are disguised as old classes."""

from typing import Any

from cl_core.vision.drift.closed_form import ClosedForm, Pairs
from cl_core.vision.parts.disguises import Disguise
from cl_core.vision.prototypes import EncoderChange, Statistics


class DisguisedClosedForm(ClosedForm):
    def __init__(self, *, fit_disguised: int, disguised_weight: float, **settings: Any) -> None:
        self.disguise = Disguise(**{name: settings.pop(name) for name in Disguise.__dataclass_fields__})
        super().__init__(decoded_weight=disguised_weight, **settings)
        self.count = fit_disguised

    def old_looking_pairs(self, change: EncoderChange, stored: Statistics) -> Pairs:
        assert change.step.augmentation, "the drift estimator's config entry needs `augmentation` in `uses`"
        change.seed("fitted disguises")
        made = self.disguise.batches(change.old, change.images, change.step.augmentation, stored, self.count)
        return change.feature_pairs(made)
