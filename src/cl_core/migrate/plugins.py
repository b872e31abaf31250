"""Recognises a plug-in's code by the fingerprint that it had in format 1."""

import ast
import importlib.util
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cl_core.config.code import imported_by, make_importable, package_fingerprint, source_of
from cl_core.config.yaml_file import read_document
from cl_core.errors import UserError
from cl_core.files import digest
from cl_core.migrate.moves import AS_IN_B6AB98F, AS_IN_EAA9AF0


@dataclass(frozen=True)
class Plugin:
    code: str
    declared: Mapping[str, Mapping[str, Any]]
    constructor_defaults: Mapping[str, Any]

    def options(self, stored: Mapping[str, Any], is_first: bool) -> dict[str, Any]:
        """A record lacked a setting at its `old_behaviour`, and had a float for a whole number without a `type`."""
        stages = ("first_task",) if is_first else ("first_task", "second_task")
        read = [name for name, own in self.declared.items() if own.get("read_from", "first_task") in stages]
        usual = {name: self.constructor_defaults[name] for name in read if name in self.constructor_defaults}
        options = usual | dict(stored)
        whole = [name for name, own in self.declared.items() if "type" not in own and str(own["default"]).isdecimal()]
        return {name: int(x) if name in whole and x == int(x) else x for name, x in options.items()}


def upgraded_plugin(class_path: str, old_code: str, import_paths: tuple[str, ...]) -> Plugin | None:
    """None if the code is not here, or is not what it was. Imports that have followed a move count as unchanged."""
    module, _, name = class_path.rpartition(".")
    if not source_of(module):
        make_importable(*import_paths)
    try:
        if not (source := source_of(module)) or old_code not in (
            _fingerprint(module, x) for x in ({}, AS_IN_EAA9AF0, AS_IN_B6AB98F)
        ):
            return None
        return Plugin(package_fingerprint(module), _declared(class_path), _constructor_defaults(source, name))
    except (SyntaxError, UserError):
        return None


def _fingerprint(root: str, old_paths: Mapping[str, str]) -> str:
    found: dict[str, str] = {}
    queue, package = [root], root.partition(".")[0]
    while queue:
        if (module := queue.pop()) in found or module.partition(".")[0] != package or not (source := source_of(module)):
            continue
        tree = ast.parse(source.read_bytes())
        for node in ast.walk(tree):
            queue += (imported := imported_by(node, module, source))
            if isinstance(node, ast.ImportFrom):
                node.module = old_paths.get(imported[0], node.module)
            elif isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
                node.body = [
                    x for x in node.body if not (isinstance(x, ast.Expr) and isinstance(x.value, ast.Constant))
                ]
        found[module] = digest(ast.unparse(tree))
    return digest(found)[:16]


def _declared(class_path: str) -> dict[str, Any]:
    spec = importlib.util.find_spec(class_path.partition(".")[0])
    files = (Path(folder, "methods.yaml") for folder in (spec and spec.submodule_search_locations) or ())
    sections = (x for file in files if file.is_file() for x in read_document(file).values.values())
    parts = (entry.get("part") or entry for section in sections for entry in (section or {}).values())
    return next((part.get("declares") or {} for part in parts if part.get("class") == class_path), {})


def _constructor_defaults(source: Path, name: str) -> dict[str, Any]:
    classes = (x for x in ast.walk(ast.parse(source.read_bytes())) if isinstance(x, ast.ClassDef) and x.name == name)
    for function in (x for own in classes for x in own.body if isinstance(x, ast.FunctionDef) and x.name == "__init__"):
        given = function.args
        pairs = [
            *zip(given.args[::-1], given.defaults[::-1], strict=False),
            *zip(given.kwonlyargs, given.kw_defaults, strict=True),
        ]
        return {argument.arg: value.value for argument, value in pairs if isinstance(value, ast.Constant)}
    return {}
