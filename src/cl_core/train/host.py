"""What the training loop asks of the job that it runs in."""

from collections.abc import Callable
from typing import Protocol

from cl_core.config.base import Resources
from cl_core.store.steps import AnyStep, Facts
from cl_core.store.store import Store


class ReplayRejected(Exception):
    """A replay differed from its Python. The job starts again from its last save, with eager steps."""


class Host(Protocol):
    store: Store
    code: str
    device: str

    @property
    def say(self) -> Callable[[str], None]: ...

    @property
    def step(self) -> AnyStep: ...

    @property
    def facts(self) -> Facts: ...

    @property
    def resources(self) -> Resources: ...

    @property
    def records(self) -> bool: ...

    def seconds(self) -> float: ...

    def count_earlier_attempts(self, seconds: float) -> None: ...

    def warn(self, message: str) -> None: ...

    def progress(self, what: str, done: int, total: int, loss: str = "") -> None: ...
