import sys

from cl_core.launch.entry import run_spec

spec, log, threads = sys.argv[1:]
sys.exit(run_spec(spec, log, int(threads)))
