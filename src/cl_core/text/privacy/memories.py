"""Takes examples out of a method's memory, and leaves what the model needs in order to predict."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from cl_core.text.privacy.quotes import Quotes, is_distinctive


@dataclass(frozen=True)
class Scrubber:
    secrets: Quotes
    names: Collection[str]
    """Those of tasks, and those that the code spells out. As keys they are no secrets."""
    emptied: Collection[str] = ()
    """Forgotten tasks and all later ones. What a model wrote for a later task may repeat an earlier one."""

    def scrubbed(self, value: Any, is_own: bool = False) -> Any:
        """Under the name of one of `emptied`, every listed text goes. Elsewhere, each entry with a secret does."""
        if isinstance(value, dict):
            kept = (item for item in value.items() if item[0] in self.names or not self._is_secret(item[0]))
            return {key: self.scrubbed(x, is_own or key in self.emptied) for key, x in kept}
        if isinstance(value, list):
            return [self.scrubbed(x, is_own) for x in value if not self._is_example(x, is_own)]
        return "" if self._is_secret(value) else value

    def _is_example(self, value: Any, is_own: bool) -> bool:
        parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else [value]
        return any(isinstance(x, str) and (is_own or self._is_secret(x)) for x in parts)

    def _is_secret(self, value: Any) -> bool:
        if not isinstance(value, str) or value in self.secrets.public:
            return False
        if value in self.secrets.private or any(self.secrets.found_in(value)):
            return True
        return is_distinctive(value) and any(value in text for text in self.secrets.private)
