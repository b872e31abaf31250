"""Takes places and training texts out of what a user wrote: the config, and the code of plug-ins and metrics."""

import io
import re
import tokenize
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from cl_core.use.records import RecordFilter
from cl_core.use.sharing.places import ELSEWHERE, Places, with_texts

ABSOLUTE_PATH = re.compile(
    r"""
    (?<=["'])(?<!\+\ .)(?:/[^"'\n/]+/|[A-Z]:\\)[^"'\n]*(?=["'])  # In quotes, unless it is appended to another.
    | \A/[^\n/]+/[^\n]*\Z
    | (?<![\w.~/<>)\]}*\\"'-])/[\w.-]+/[^\s"',;)\]}]+
    """,
    re.VERBOSE,
)
USUAL_ROOTS = ("home", "Users", "Volumes", "srv", "mnt", "data", "scratch", "work", "nfs", "gpfs", "lustre", "projects")
SAME_EVERYWHERE = ("bin", "dev", "etc", "lib", "proc", "sys", "usr")


class Redaction:
    def __init__(self, places: Places, secrets: RecordFilter) -> None:
        self.places, self.secrets = places, secrets
        self._paths: dict[str, str] = {}
        self._text = cache(self._redacted)

    def of_value(self, value: Any) -> Any:
        """A JSON value."""
        return with_texts(self.places.hidden(value), self._text)

    def of_code(self, code: str) -> str:
        divisions = _divisions(code)
        lines = enumerate(code.split("\n"), start=1)
        return "\n".join(self._redacted(line, frozenset(divisions.get(number, ()))) for number, line in lines)

    def _redacted(self, text: str, divisions: frozenset[int] = frozenset()) -> str:
        text = ABSOLUTE_PATH.sub(lambda found: found[0] if found.start() in divisions else self._place(found[0]), text)
        for secret in self.secrets.phrases_in(text):
            text = text.replace(secret, "...")
        return text

    def _place(self, path: str) -> str:
        """A label such as /people/place is no path."""
        if path.startswith("/"):
            root = path.split("/")[1]
            if root in SAME_EVERYWHERE or root not in {*USUAL_ROOTS, *(x.name for x in Path("/").iterdir())}:
                return path
        return self._paths.setdefault(path, f"{ELSEWHERE}/path{len(self._paths) + 1}")


def _divisions(code: str) -> dict[int, list[int]]:
    """By line, the columns at which a slash is Python's operator."""
    found: dict[int, list[int]] = {}
    with suppress(tokenize.TokenError, SyntaxError):
        for token in tokenize.generate_tokens(io.StringIO(code).readline):
            if token.exact_type == tokenize.SLASH:
                found.setdefault(token.start[0], []).append(token.start[1])
    return found
