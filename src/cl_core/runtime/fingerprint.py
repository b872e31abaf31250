"""A fingerprint of the code behind a step. Comments, docstrings and layout do not change it."""

import ast
import importlib.util
from functools import cache
from pathlib import Path

from cl_core.runtime.files import digest
from cl_core.runtime.steps import KINDS, Step

# Imports are followed only into code that can change a number.
FOLLOWED = ("cl_core.text.", "cl_core.vision.", "cl_core.runtime.optimise", "cl_core.runtime.seeding")


def code_fingerprint(step: Step) -> str:
    classes = [value["class"] for value in step.settings.values() if isinstance(value, dict) and "class" in value]
    return _fingerprint(frozenset(name.rpartition(".")[0] for name in (KINDS[step.kind].function, *classes)))


@cache
def _fingerprint(roots: frozenset[str]) -> str:
    followed = FOLLOWED + tuple(f"{root.split('.')[0]}." for root in roots if not root.startswith("cl_core."))
    found: dict[str, str] = {}
    queue = list(roots)
    while queue:
        module = queue.pop()
        if module not in found:
            found[module], imports = _read_module(module)
            queue += [name for name in imports if name.startswith(followed)]
    return digest(found)[:16]


@cache
def _read_module(module: str) -> tuple[str, list[str]]:
    spec = importlib.util.find_spec(module)
    if spec is None or spec.origin is None:
        return "", []
    tree = ast.parse(Path(spec.origin).read_bytes())
    imports = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imports += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            source = importlib.util.resolve_name("." * node.level + (node.module or ""), spec.parent)
            imports.append(source)
            if source.split(".")[0] == module.split(".")[0] and _is_package(source):
                imports += [f"{source}.{alias.name}" for alias in node.names]
    return code_digest(tree), imports


def _is_package(module: str) -> bool:
    spec = importlib.util.find_spec(module)
    return spec is not None and spec.submodule_search_locations is not None


def code_digest(tree: ast.AST) -> str:
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = [x for x in node.body if not (isinstance(x, ast.Expr) and isinstance(x.value, ast.Constant))]
    return digest(ast.unparse(tree))
