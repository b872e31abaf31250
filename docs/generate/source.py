"""Reads signatures and docstrings from source files.

Python drops the docstrings of attributes, so only the source has them. Reading it also avoids importing torch.
"""

import ast
import inspect
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

from cl_core.config.code import source_of
from generate.markdown import Undocumented, code, described

WIDTH = 88
"""A longer signature has one parameter on each line."""


@dataclass(frozen=True)
class Definition:
    """A class, a function, an attribute or a type alias."""

    module: str
    name: str
    node: ast.stmt
    doc: str | None

    @property
    def members(self) -> dict[str, "Definition"]:
        """Of a class: what its body and its constructor define, and what it inherits from cl-core's classes."""
        if not isinstance(self.node, ast.ClassDef):
            return {}
        own = {x.name: x for x in _definitions(self.module, self.node.body)}
        if (init := own.get("__init__")) and isinstance(init.node, ast.FunctionDef):
            assigned = {x.name: x for x in _definitions(self.module, init.node.body, of_self=True)}
            own = own | {name: x for name, x in assigned.items() if name not in own}
        inherited: dict[str, Definition] = {}
        for base in reversed(self.node.bases):
            if found := _lookup(self.module, ast.unparse(base).partition("[")[0]):
                inherited |= found.members
        return inherited | own

    def member(self, name: str) -> "Definition":
        if name not in self.members:
            raise Undocumented(f"{self.module}.{self.name} has no member {name!r}.")
        return self.members[name]

    def text(self, with_constructor: bool = False) -> str:
        """Its signature, and its docstring."""
        return f"{code('python', self._signature(with_constructor))}\n\n{described(self._path, self.doc)}"

    @property
    def _path(self) -> str:
        return f"{self.name} in {self.module}"

    def _signature(self, with_constructor: bool) -> str:
        match self.node:
            case ast.ClassDef() if with_constructor and isinstance(
                init := self.member("__init__").node, ast.FunctionDef
            ):
                return _call(f"class {self.name}", init.args, "", skipped=1)
            case ast.ClassDef():
                return f"class {self.name}"
            case ast.FunctionDef(args=arguments, returns=returns, decorator_list=decorators):
                if any(ast.unparse(x).endswith("property") for x in decorators):
                    return f"{self.name}: {_annotation(returns)}"
                return _call(f"def {self.name}", arguments, f" -> {_annotation(returns)}")
            case ast.AnnAssign(annotation=annotation):
                return f"{self.name}: {_annotation(annotation)}"
            case ast.Assign(targets=[ast.Name()]):
                return ast.unparse(self.node)
        return self.name


def find(path: str) -> Definition:
    """What a dotted path names, even if its module only imports it."""
    module, _, name = path.rpartition(".")
    if not (found := _lookup(module, name)):
        raise Undocumented(f"{path} does not exist.")
    return found


def _lookup(module: str, name: str) -> Definition | None:
    body = _body(module)
    if found := {x.name: x for x in _definitions(module, body)}.get(name):
        return found
    imports = (x for x in body if isinstance(x, ast.ImportFrom) and name in (alias.name for alias in x.names))
    return next((_lookup(x.module, name) for x in imports if x.module and x.module.startswith("cl_core.")), None)


@cache
def _body(module: str) -> list[ast.stmt]:
    file = source_of(module)
    return ast.parse(file.read_bytes()).body if file else []


def _definitions(module: str, body: list[ast.stmt], of_self: bool = False) -> Iterator[Definition]:
    for node, following in pairwise([*body, ast.Pass()]):
        if isinstance(node, ast.ClassDef | ast.FunctionDef) and not of_self:
            yield Definition(module, node.name, node, ast.get_docstring(node))
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            target = ast.unparse(node.target if isinstance(node, ast.AnnAssign) else node.targets[0])
            if (name := target.removeprefix("self.")).isidentifier() and (name != target) == of_self:
                yield Definition(module, name, node, _string(following))


def _string(node: ast.stmt) -> str | None:
    match node:
        case ast.Expr(value=ast.Constant(value=str(text))):
            return inspect.cleandoc(text)
    return None


def _call(start: str, arguments: ast.arguments, end: str, skipped: int = 0) -> str:
    defaults = [None] * (len(arguments.args) - len(arguments.defaults)) + arguments.defaults
    parts = [_parameter(x, default) for x, default in zip(arguments.args, defaults, strict=True)][skipped:]
    if arguments.vararg or arguments.kwonlyargs:
        parts.append(f"*{_parameter(arguments.vararg) if arguments.vararg else ''}")
    parts += map(_parameter, arguments.kwonlyargs, arguments.kw_defaults)
    if arguments.kwarg:
        parts.append(f"**{_parameter(arguments.kwarg)}")
    if len(line := f"{start}({', '.join(parts)}){end}") <= WIDTH:
        return line
    return "\n".join([f"{start}(", *(f"    {part}," for part in parts), f"){end}"])


def _parameter(argument: ast.arg, default: ast.expr | None = None) -> str:
    if argument.arg == "self":
        return "self"
    return f"{argument.arg}: {_annotation(argument.annotation)}" + (f" = {ast.unparse(default)}" if default else "")


def _annotation(node: ast.expr | None) -> str:
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return node.value
    return ast.unparse(node) if node else "Any"
