import signal
import sys

from cl_core.launch.entry import run_spec

# Ctrl-C then ends the job without a traceback.
signal.signal(signal.SIGINT, signal.SIG_DFL)
spec, log, threads = sys.argv[1:]
sys.exit(run_spec(spec, log, int(threads)))
