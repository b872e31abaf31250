"""A fingerprint of the code behind a step, by which planning notices that it has changed."""

from cl_core.config.code import module_fingerprint
from cl_core.config.families import families
from cl_core.store.steps import AnyStep

# Imports are followed only into code that can change a number.
FOLLOWED = ("cl_core.train.", "cl_core.data.", "cl_core.ranks.", "cl_core.store.tensors.")


def code_fingerprint(step: AnyStep) -> str:
    roots = frozenset(name.rpartition(".")[0] for name in (step.function, *(part.class_path for part in step.parts)))
    foreign = tuple(f"{root.split('.')[0]}." for root in sorted(roots) if not root.startswith("cl_core."))
    packages, kinds = zip(*((f"{x.package}.", x.kinds) for x in families().values()), strict=True)
    return module_fingerprint(roots, FOLLOWED + packages + foreign, kinds)
