"""Where a user's files lie in a pack, and how their real places are kept out of it."""

import re
from pathlib import Path, PurePosixPath
from typing import Any

ELSEWHERE = "inputs"
FOLDERS = re.compile(r"(?<![\w.:/~])/(?:[^\s/]+/)+")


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

        def visit(item: Any) -> Any:
            if isinstance(item, dict):
                return {visit(key): visit(x) for key, x in item.items()}
            if isinstance(item, list | tuple):
                return list(map(visit, item))
            return pattern.sub(lambda found: swaps[found[0]], item) if isinstance(item, str) else item

        return visit(value)

    def in_prose(self, text: str) -> str:
        """A warning may also name the folders of another machine."""
        return FOLDERS.sub("", self.hidden(text))
