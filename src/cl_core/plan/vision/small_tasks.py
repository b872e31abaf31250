"""Tells a task that has too few images to fit or choose anything that the earlier tasks depend on."""

from functools import lru_cache

from cl_core.plan.vision.images import ImageSet
from cl_core.store.steps import Ref
from cl_core.vision.data.distortions import stored_name
from cl_core.vision.data.prepare import select
from cl_core.vision.steps.kinds import PrepareImages

FEW_SHOTS = 5
"""With fewer images for each class, a held-out fifth cannot show every class."""
FEW_IMAGES = 100


def is_small(images: ImageSet, step: Ref[PrepareImages], task: list[str], earlier: list[list[str]]) -> bool:
    """It has a few shots of each class, or few images that are under half of an earlier task's."""
    counts = _counts(images, step)

    def size(classes: list[str]) -> int:
        # The images of a saved state's task may be gone.
        return sum(counts.get(stored_name(name, counts), 2 * FEW_IMAGES) for name in classes)

    return size(task) < max(FEW_SHOTS * len(task), min(FEW_IMAGES, max(map(size, earlier), default=0) / 2))


@lru_cache(maxsize=4)
def _counts(images: ImageSet, step: Ref[PrepareImages]) -> dict[str, int]:
    origin, choice = images.origin, images.plan[step].origin.choice
    if not origin.scans:
        return dict.fromkeys(origin.classes, min(choice.limit or origin.train_per_class, origin.train_per_class))
    chosen = select(origin.scans["train"], choice, origin.sources["train"].copies)
    return {name: len(rows) for name, rows in chosen.items()}
