"""Tells when a set's images lose their contrast on the way to 8 bits."""

from collections.abc import Callable, Collection

from cl_core.errors import UserError
from cl_core.vision.data.pixels import Levels

FLAT = 2
DIM = 32


def check_contrast(place: str, images: Collection[Levels], note: Callable[[str], None]) -> None:
    if not images:
        return
    low, high = min(x.low for x in images), max(x.high for x in images)
    darkest, brightest = min(x.darkest for x in images), max(x.brightest for x in images)
    cure = f"Set `pixel_range: [{low:g}, {high:g}]` for the data set, to keep their contrast."
    values = f"{place}: its pixels run from {low:g} to {high:g}, and decode to only {darkest} to {brightest} of 255"
    if brightest - darkest <= FLAT < high - low:
        raise UserError(f"{values}, so the images are flat. {cure}")
    if brightest - darkest < DIM and low < high:
        note(f"{values}. {cure}")
    if len({x.high <= 1 for x in images if x.is_scale_guessed and x.high > 0}) > 1:
        note(f"{place}: some float images end at 1, and are scaled by 255. The others are not scaled. {cure}")
