"""A class's name may start with its domain, as in `sketch/dog`, `rotated-2-37.50/7` or `again-3/dog`."""

import re
from collections.abc import Container
from typing import NamedTuple

from cl_core.metrics.labels import composed

DISTORTED = re.compile(r"(permuted|rotated)-\d+-[\d.]+")
"""The kind, the task's number, and the seed or the angle."""
AGAIN = re.compile(r"again-\d+")
"""A later task brings more images of the class. To a method, it is a new one."""


class ClassName(NamedTuple):
    domain: str
    plain: str

    @classmethod
    def read(cls, name: str, has_domain: bool = False) -> "ClassName":
        """Unless it is known to have a domain, a slash may be part of the plain name."""
        domain, slash, plain = name.partition("/")
        return cls(domain, plain) if slash and (has_domain or AGAIN.fullmatch(domain)) else cls("", name)

    @classmethod
    def again(cls, task: int, plain: str) -> "ClassName":
        return cls(f"again-{task}", plain)

    @property
    def is_distorted(self) -> bool:
        return bool(DISTORTED.fullmatch(self.domain))

    def __str__(self) -> str:
        return f"{self.domain}/{self.plain}" if self.domain else self.plain


def stored_name(name: str, stored: Container[str]) -> str:
    """The class whose files hold the images of `name`."""
    if name in stored:
        return name
    plain = ClassName.read(name, ClassName.read(name, True).is_distorted).plain
    return plain if plain in stored else composed(plain)
