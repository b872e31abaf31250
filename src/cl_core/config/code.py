"""Finds the code that a config names, and fingerprints it. Comments, docstrings and layout change no fingerprint."""

import ast
import importlib.util
import re
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from cl_core.errors import UserError
from cl_core.files import digest


def make_importable(*folders: str) -> None:
    sys.path += [folder for folder in folders if folder not in sys.path]
    importlib.invalidate_caches()


def import_object(dotted: str) -> Any:
    module, _, name = dotted.rpartition(".")
    try:
        return getattr(importlib.import_module(module), name)
    except ImportError as error:
        if (error.name or "").startswith("cl_core.") and not module.startswith("cl_core."):
            raise UserError(f"{module}: {error}. cl-core's CHANGELOG.md says where that has moved.") from None
        raise


def package_fingerprint(module: str) -> str:
    """Of `module` and what it imports from its own package. It enters keys, so our upgrades must not change it."""
    package = module.split(".")[0]
    return "" if package == "cl_core" else module_fingerprint(frozenset([module]), (f"{package}.",))


@cache
def module_fingerprint(roots: Iterable[str], followed: tuple[str, ...], skipped: tuple[str, ...] = ()) -> str:
    """Of `roots`, and of what they import from the packages `followed`."""
    found: dict[str, str] = {}
    queue = list(roots)
    while queue:
        module = queue.pop()
        if module not in found and (source := source_of(module)):
            found[module], imports = _read_module(module, source)
            queue += [name for name in imports if f"{name}.".startswith(followed) and name not in skipped]
    return digest(found)[:16]


def source_of(module: str) -> Path | None:
    """Found without running any package's __init__.py, which may import torch."""
    top, *inner = module.split(".")
    spec = importlib.util.find_spec(top) if top.isidentifier() else None
    if spec is None:
        return None
    files = [Path(spec.origin)] if spec.origin and not inner else []
    for folder in spec.submodule_search_locations or [] if inner else []:
        files += [Path(folder, *inner, "__init__.py"), Path(folder, *inner).with_suffix(".py")]
    return next((file for file in files if file.suffix == ".py" and file.is_file()), None)


@cache
def _read_module(module: str, source: Path) -> tuple[str, list[str]]:
    try:
        tree = ast.parse(source.read_bytes(), source)
    except SyntaxError as error:
        raise UserError(f"{source}:{error.lineno or 1}: {error.msg}. Correct it.") from None
    return code_digest(tree), [name for node in ast.walk(tree) for name in imported_by(node, module, source)]


def imported_by(node: ast.AST, module: str, source: Path) -> list[str]:
    """The modules that a statement of `module` may import. Of `from x import y`, x comes first."""
    if not isinstance(node, ast.ImportFrom):
        return [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
    package = module if source.name == "__init__.py" else module.rpartition(".")[0]
    origin = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
    return [origin, *(f"{origin}.{alias.name}" for alias in node.names)]


def code_digest(tree: ast.AST) -> str:
    """Of a name from cl_core, only the name counts and not its module. Nor does Python's version."""
    borrowed: set[str] = set()

    def content(node: Any) -> Any:
        if isinstance(node, ast.ImportFrom) and (node.module or "").partition(".")[0] == "cl_core":
            borrowed.update(f"{alias.name} {alias.asname}" for alias in node.names)
            return None
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            return None
        if isinstance(node, ast.AST):
            return [type(node).__name__, {name: own for name, x in ast.iter_fields(node) if (own := content(x))}]
        if isinstance(node, list):
            return [own for x in node if (own := content(x)) or x is None]
        return None if node is None else repr(node)

    return digest([content(tree), sorted(borrowed)])


def code_words(packages: Iterable[str]) -> set[str]:
    """All names and words in the code of these packages, as far as they are installed."""
    return {word for source in sources_in(packages) for word in re.findall(r"[A-Za-z_]\w*", source, re.ASCII)}


def sources_in(packages: Iterable[str]) -> Iterator[str]:
    specs = (importlib.util.find_spec(name) for name in packages if all(map(str.isidentifier, name.split("."))))
    folders = (Path(x) for spec in specs if spec for x in spec.submodule_search_locations or ())
    return (file.read_text("utf-8", "replace") for folder in folders for file in folder.rglob("*.py"))
