"""Finds the user's own code behind an error."""

import inspect
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from types import FrameType

from cl_core.config.parts import MANIFEST


def is_plugins(module: str) -> bool:
    package = sys.modules.get(module.partition(".")[0])
    return any(Path(folder, MANIFEST).is_file() for folder in getattr(package, "__path__", ()))


def is_plugins_frame(frame: FrameType) -> bool:
    return is_plugins(frame.f_globals.get("__name__", ""))


def plugins_place(error: BaseException) -> str:
    """The plug-in's last line that ran, or else its class that was at work. It is empty if there is neither."""
    frames = list(_frames(error))
    if own := next((x for x in frames if is_plugins_frame(x[0])), None):
        return f"At {own[0].f_code.co_filename}:{own[1]}, in {own[0].f_code.co_qualname}."
    kinds = (type(value) for frame, _ in frames for value in frame.f_locals.values())
    if kind := next((kind for kind in kinds if is_plugins(kind.__module__)), None):
        return f"While running {kind.__name__}, from {inspect.getfile(kind)}:{inspect.getsourcelines(kind)[1]}."
    return ""


def _frames(error: BaseException) -> Iterator[tuple[FrameType, int]]:
    """The innermost first."""
    yield from _frames(error.__context__) if error.__context__ else ()
    yield from reversed(list(traceback.walk_tb(error.__traceback__)))
