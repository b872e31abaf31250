"""Where a user's files lie in a pack, and how their real places are kept out of it."""

import re
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Any

ELSEWHERE = "inputs"


class Places:
    def __init__(self) -> None:
        self.known: dict[Path, PurePosixPath] = {}
        self._here, self._home = Path.cwd(), Path.home()

    def of(self, path: Path) -> PurePosixPath:
        """A file below the working directory keeps its place."""
        path = path.expanduser().absolute()
        if path not in self.known:
            inner = path.relative_to(self._here).parts if path.is_relative_to(self._here) else ("..",)
            is_own = self._here.name and not {"..", self._home.name} & set(inner)
            self.known[path] = PurePosixPath(*inner if is_own else (ELSEWHERE, str(len(self.known) + 1), path.name))
        return self.known[path]

    def hidden(self, value: Any) -> Any:
        """A JSON value, with each known place as it is in the pack, and without the working and the home directory."""
        swaps = {str(path): str(place) for path, place in self.known.items()}
        swaps |= {f"{path}/": short for path, short in ((self._home, "~/"), (self._here, "")) if path.name}
        pattern = re.compile("|".join(map(re.escape, sorted(swaps, key=len, reverse=True))) or "(?!)")
        return with_texts(value, lambda text: pattern.sub(lambda found: swaps[found[0]], text))


def with_texts(value: Any, change: Callable[[str], str]) -> Any:
    """A JSON value, with each of its texts changed."""
    if isinstance(value, dict):
        return {with_texts(key, change): with_texts(x, change) for key, x in value.items()}
    if isinstance(value, list | tuple):
        return [with_texts(x, change) for x in value]
    return change(value) if isinstance(value, str) else value
