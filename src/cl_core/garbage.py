"""Full garbage collections go through every object of the libraries, which nearly doubles a short command's time."""

import atexit
import gc

YOUNG_COLLECTIONS_PER_FULL_ONE = 1000


def spare_full_collections() -> None:
    """For a process of cl-core's own. Young garbage, which may hold a GPU's memory, is collected as often as usual."""
    gc.set_threshold(*gc.get_threshold()[:2], YOUNG_COLLECTIONS_PER_FULL_ONE)
    atexit.register(gc.freeze)
