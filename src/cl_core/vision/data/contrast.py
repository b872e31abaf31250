"""Tells when a set's images lose their contrast on the way to 8 bits."""

from cl_core.data.findings import Findings
from cl_core.errors import UserError

FLAT = 2
DIM = 32


def range_advice(low: float, high: float) -> str:
    return f"Set `pixel_range: [{low:g}, {high:g}]` for the data set, to keep their contrast."


def check_contrast(stored: tuple[float, float], decoded: tuple[int, int], findings: Findings) -> None:
    """Each is the lowest and the highest value of the whole set."""
    (low, high), (darkest, brightest) = stored, decoded
    values = f"the pixels run from {low:g} to {high:g}, and decode to only {darkest} to {brightest} of 255"
    if brightest - darkest <= FLAT < high - low:
        raise UserError(f"{values}, so the images are flat. {range_advice(*stored)}")
    if brightest - darkest < DIM and low < high:
        if stored == decoded:
            findings.warn(f"{findings.name}: {values}. {range_advice(*stored)}")
        else:
            findings.doubt("dim", values, range_advice(*stored))
