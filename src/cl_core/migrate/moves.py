"""Today's modules, by the paths that a plug-in had for them in each release."""

AS_IN_EAA9AF0: dict[str, str] = {}
AS_IN_B6AB98F = AS_IN_EAA9AF0 | {
    **{f"cl_core.train.{name}": f"cl_core.runtime.{name}" for name in ("anchors", "optimise", "precision", "seeding")},
    "cl_core.files": "cl_core.runtime.files",
    "cl_core.jobs.job": "cl_core.runtime.job",
    "cl_core.store.tensors": "cl_core.runtime.tensors",
}
