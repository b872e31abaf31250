"""Tells two metrics of one name apart, without running either."""

import ast
from pathlib import Path

from cl_core.config.code import code_digest, package_fingerprint
from cl_core.files import file_digest


def is_users_metric(name: str) -> bool:
    return ":" in name


def metric_code(name: str) -> str:
    """A fingerprint that comments and layout do not change. It is empty for a shipped metric."""
    source = name.rpartition(":")[0]
    if not source.endswith(".py"):
        return source and package_fingerprint(source)
    try:
        return code_digest(ast.parse(Path(source).read_bytes()))[:16]
    except SyntaxError:  # Loading it says so.
        return file_digest(Path(source))[:16]
