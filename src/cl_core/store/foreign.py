"""A saved state or a merged step may be a stranger's, and its record names the classes that are built from it."""

from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from cl_core.config.parts import MANIFEST
from cl_core.store.steps import AnyStep


def foreign_classes(step: AnyStep) -> Iterator[str]:
    """Those that are neither a shipped method's nor a plug-in's. A converter is never built from a record."""
    for part in step.parts if step.uses_torch else ():
        if not (_may_be_a_plugin(part.class_path.partition(".")[0]) if part.code else part.is_shipped):
            yield part.class_path


def _may_be_a_plugin(package: str) -> bool:
    """One that is not installed cannot run."""
    if not package.isidentifier() or package == "__main__":
        return False
    spec = find_spec(package)
    return spec is None or any(Path(x, MANIFEST).is_file() for x in spec.submodule_search_locations or ())
