"""Classes that are made from a set's own images. A name such as `rotated-2-37.50/7` says all of it."""

from functools import lru_cache

import numpy as np
from PIL import Image

from cl_core.config.schema import Distortions
from cl_core.vision.data.class_names import ClassName


def domain_names(rule: Distortions, seed: int, learned: int) -> list[str]:
    """Each follows from the seed and its own number, so a longer order begins as a shorter one does."""
    seed = seed if rule.seed is None else rule.seed
    numbers = range(learned + 1, learned + 1 + (rule.permutations or rule.rotations or 0))
    if rule.permutations:
        return [f"permuted-{number}-{seed}" for number in numbers]
    return [f"rotated-{number}-{np.random.RandomState([seed, number]).uniform(0, 180):.2f}" for number in numbers]


def distorted(pixels: np.ndarray, name: str) -> np.ndarray:
    """Of N x side x side x channels."""
    count, side, _, channels = pixels.shape
    sources = _sources(ClassName.read(name, has_domain=True).domain, side)
    places = (sources[:, None] * channels + np.arange(channels)).ravel()
    moved = pixels.reshape(count, -1).take(places.clip(0), axis=1)
    moved[:, places < 0] = 0
    return moved.reshape(pixels.shape)


@lru_cache
def _sources(domain: str, side: int) -> np.ndarray:
    """For each place, the one that its pixel comes from, or -1 for black."""
    kind, number, value = domain.split("-")
    if kind == "permuted":
        return np.random.RandomState([int(value), int(number)]).permutation(side * side)
    places = Image.fromarray(np.arange(1, side * side + 1, dtype=np.int32).reshape(side, side))
    return np.asarray(places.rotate(float(value), Image.Resampling.NEAREST)).ravel().astype(int) - 1
