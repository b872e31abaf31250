"""A fingerprint of the code behind a step, by which planning notices that it has changed."""

from cl_core.config.code import module_fingerprint
from cl_core.store.steps import AnyStep

# Imports are followed only into code that can change a number.
FOLLOWED = ("cl_core.text.", "cl_core.vision.", "cl_core.train.", "cl_core.data.", "cl_core.store.tensors.")
SKIPPED = ("cl_core.text.kinds", "cl_core.vision.kinds")


def code_fingerprint(step: AnyStep) -> str:
    roots = frozenset(name.rpartition(".")[0] for name in (step.function, *(part.class_path for part in step.parts)))
    foreign = tuple(f"{root.split('.')[0]}." for root in sorted(roots) if not root.startswith("cl_core."))
    return module_fingerprint(roots, FOLLOWED + foreign, SKIPPED)
