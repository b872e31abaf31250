"""Takes a forgotten task's text out of a method's memory, and leaves what the model needs in order to predict."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

FEWEST_WORDS_SOUGHT = 3
"""A shorter input may be part of any text, so it counts only where it stands alone."""


@dataclass(frozen=True)
class Scrubber:
    inputs: frozenset[str]
    """The forgotten examples', and those of their pseudo-samples."""
    tasks: Collection[str]
    """The forgotten tasks and all later ones. What a model wrote for a later task may repeat an earlier one."""

    def scrubbed(self, value: Any, is_own: bool = False) -> Any:
        """Under the name of one of `tasks`, every listed text goes. Elsewhere, each entry that holds an input does."""
        if isinstance(value, dict):
            kept = (item for item in value.items() if not self._is_known(item[0]))
            return {key: self.scrubbed(x, is_own or key in self.tasks) for key, x in kept}
        if isinstance(value, list):
            return [self.scrubbed(x, is_own) for x in value if not self._is_example(x, is_own)]
        return "" if self._is_known(value) else value

    def _is_example(self, value: Any, is_own: bool) -> bool:
        parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else [value]
        return any(isinstance(x, str) and (is_own or self._is_known(x)) for x in parts)

    def _is_known(self, value: Any) -> bool:
        if not isinstance(value, str) or value in self.inputs:
            return isinstance(value, str) and value not in self.tasks
        return _is_long(value) and any((x in value or x.startswith(value)) and _is_long(x) for x in self.inputs)


def _is_long(text: str) -> bool:
    return text.count(" ") + 1 >= FEWEST_WORDS_SOUGHT
