"""The entry point of a Snakemake job. It imports next to nothing, since a warm process usually does the work."""

import os
import sys

from cl_core.garbage import spare_full_collections
from cl_core.jobs import warm


def run_spec(spec: str, log: str, threads: int) -> int:
    """`spec` is the file that the planner wrote for the job. Returns an exit status."""
    if (status := warm.call("cl_core.launch.specs:run_here", spec, log, threads)) is not None:
        return status
    if warm.ADDRESS in os.environ:
        print("The process that preloads libraries has ended, so this job imports them for itself.", file=sys.stderr)
    spare_full_collections()
    from cl_core.launch.specs import run_here

    return run_here(spec, log, threads)
