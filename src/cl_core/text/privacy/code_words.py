"""What a method's code spells out is no data, though an example may say the same."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import cl_core


def code_words(plugins: Iterable[str]) -> set[str]:
    """Of the packages `plugins`, as far as they are installed, and the names that shipped methods give to things."""
    specs = (find_spec(package) for package in plugins if package.isidentifier())
    folders = (Path(x) for spec in specs if spec for x in spec.submodule_search_locations or ())
    return _shipped_names() | {
        word for source in _sources(folders) for word in re.findall(r"[A-Za-z_]\w*", source, re.ASCII)
    }


@cache
def _shipped_names() -> set[str]:
    sources = _sources(Path(cl_core.__file__).with_name(folder) for folder in ("text", "train"))
    return {"".join(x) for source in sources for x in re.findall(r'"([a-z_ ]{1,40})"|self\.(\w+)', source)}


def _sources(folders: Iterable[Path]) -> Iterator[str]:
    return (file.read_text("utf-8", "replace") for folder in folders for file in folder.rglob("*.py"))
