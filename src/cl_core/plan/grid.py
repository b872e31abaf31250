"""A study's orders, methods and seeds, as its family's planner is handed them."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any

from cl_core.config.resolve import Method, Recipe
from cl_core.config.schema import Study
from cl_core.data.findings import Findings
from cl_core.errors import ConfigError, KeyPath, UserError


@dataclass(frozen=True)
class Grid:
    study: Study
    recipe: Recipe
    methods: list[Method]
    path: KeyPath
    learned: dict[str, Any]
    """The tasks of a saved state."""
    found: list[Findings]
    """It gains what planning finds in the data."""

    def refuse_learned(self, names: Iterable[str], learned: Collection[str], order: str) -> None:
        if name := next((name for name in names if name in learned), None):
            problem = f"{name!r} was learned before {self.study.continue_from} was saved. List only the new ones."
            raise ConfigError((*self.path, "orders", order), problem)


@contextmanager
def blamed_on_key(path: KeyPath, prefix: str = "") -> Iterator[None]:
    try:
        yield
    except ConfigError:
        raise
    except UserError as error:
        raise ConfigError(path, f"{prefix}{error}") from None


def blamed_on(method: Method, study: Study, path: KeyPath) -> AbstractContextManager[None]:
    return blamed_on_key((*path, "methods", study.methods.index(method.base)), f"{method.name}: ")
