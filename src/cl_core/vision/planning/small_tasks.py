"""Tells a task that has too few images to fit or choose anything that the earlier tasks depend on."""

from collections import Counter
from functools import lru_cache
from itertools import islice

from safetensors import safe_open

from cl_core.store.saved import SavedState
from cl_core.store.steps import PROTOTYPES, Ref
from cl_core.vision.data.class_names import stored_name
from cl_core.vision.kinds import PrepareImages
from cl_core.vision.planning.images import ImageSet

FEW_SHOTS = 5
"""With fewer images for each class, a held-out fifth cannot show every class."""
FEW_IMAGES = 100


def is_small(
    images: ImageSet, step: Ref[PrepareImages], task: list[str], earlier: list[list[str]], saved: SavedState | None
) -> bool:
    """It has a few shots of each class, or few images that are under half of an earlier task's."""
    counts, learned = _counts(images, step), _saved_sizes(saved) if saved else []

    def size(classes: list[str]) -> int:
        # A state without prototypes has no counts, and its images may be gone.
        return sum(counts.get(stored_name(name, counts), 2 * FEW_IMAGES) for name in classes)

    largest = max([*learned, *map(size, earlier[len(learned) :])], default=0)
    return size(task) < max(FEW_SHOTS * len(task), min(FEW_IMAGES, largest / 2))


def _saved_sizes(saved: SavedState) -> list[int]:
    """The prototypes say how many images each task had, whatever the data set has of it now."""
    if not saved.state.prototypes:
        return []
    with safe_open(saved.store.file(saved.state.prototypes, PROTOTYPES), "numpy") as file:
        counts = iter(file.get_tensor("counts").tolist())
    return [sum(islice(counts, len(task))) for task in saved.state.history.tasks.values()]


@lru_cache(maxsize=4)
def _counts(images: ImageSet, step: Ref[PrepareImages]) -> dict[str, int]:
    origin, choice = images.origin, images.plan[step].origin.choice
    if not origin.scans:
        return dict.fromkeys(origin.classes, min(choice.limit or origin.train_per_class, origin.train_per_class))
    return Counter(x.label for x in images.chosen[step])
