"""The entry point of a Snakemake job. It imports next to nothing, since a warm process usually does the work."""

import os
import sys
from pathlib import Path

from cl_core.files import read_json
from cl_core.jobs import warm


def run_spec(spec: str, log: str, threads: int) -> int:
    """`spec` is the file that the planner wrote for the job. Returns an exit status."""
    if read_json(Path(spec)).get("uses_torch"):
        status = warm.call("cl_core.launch.specs:run_here", spec, log, threads)
        if status is not None:
            return status
        if warm.ADDRESS in os.environ:
            print(
                "The process that preloads torch for jobs has ended, so this job imports torch for itself.",
                file=sys.stderr,
            )
    from cl_core.launch.specs import run_here

    return run_here(spec, log, threads)
