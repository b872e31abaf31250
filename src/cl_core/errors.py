"""The errors that cl-core expects. Those that the user can fix are printed without a traceback."""

import difflib
import unicodedata
from collections.abc import Iterable

KeyPath = tuple[str | int, ...]
INTERRUPTED = 130
"""The exit status after Ctrl-C."""
NEEDS_WHOLE_WEIGHTS = (
    "reads its weights or their gradient as one vector, which no device has under `sharded`. Set `sharded: false`, or "
    "set `peft_rank`, since adapters are not sharded."
)


class UserError(Exception):
    """Raised for a problem that the user can fix, such as bad input. The message names the cause and the fix."""


class UnknownColumn(UserError):
    """A table lacks a column that was asked for."""


class ConfigError(UserError):
    """A fault at one key of the config."""

    def __init__(self, path: KeyPath, problem: str) -> None:
        dotted = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).removeprefix(".")
        super().__init__(f"{dotted}: {problem}" if path else problem)
        self.path = path


class GraphMismatch(Exception):
    """A CUDA graph differed from its Python. The job starts again from its last save, with eager steps."""


def unknown(what: str, name: str, choices: Iterable[str]) -> str:
    """Say that `name` is not among `choices`, with the likeliest fix."""
    names = sorted(choices)
    close = difflib.get_close_matches(name, names, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    if close and unicodedata.normalize("NFC", close[0]) == unicodedata.normalize("NFC", name):
        hint = f" The two spell their accents differently: {name!a} and {close[0]!a}."
    if len(names) > 1000:
        return f"unknown {what} {name!r}.{hint}"
    listing = ", ".join(names[:60]) + (", ..." if len(names) > 60 else "")
    return f"unknown {what} {name!r}.{hint} Choose from: {listing or '(none)'}."
