"""Spares each local job the 5 to 9 seconds that importing torch and transformers takes.

One process imports the libraries, and forks a copy of itself for each job. The copy takes over the job's terminal,
folder and environment, and dies with the job. Where there is no such process, a job simply runs by itself.
A fork can use a GPU as long as the process that it came from has not touched CUDA.
"""

import ctypes
import gc
import json
import os
import select
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NoReturn, Self

from cl_core.deleting import delete_scratch
from cl_core.files import temporary_folder
from cl_core.jobs.heartbeat import QUIET

ADDRESS = "CL_CORE_WARM"
SECONDS_TO_SAVE = 60
MOST_RESTARTS = 5
GENTLE_CHECK = "PYTORCH_NVML_BASED_CUDA_CHECK"
CUDA_NOT_INITIALISED = 3


class Server:
    """Serves the jobs of this process until that ends. A server that is killed starts again, and jobs wait for it."""

    def __init__(self, listener: socket.socket, words: Sequence[str], cleanup: ExitStack) -> None:
        self._listener, self._words, self._cleanup = listener, words, cleanup
        # A server ends once nothing holds the writing end.
        self._lifeline, self._held = os.pipe()
        self.process = self._launch()
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self._watcher.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        os.close(self._held)
        self._watcher.join()

    def _launch(self) -> subprocess.Popen[bytes]:
        descriptor, quiet = self._listener.fileno(), subprocess.DEVNULL
        command = [sys.executable, "-P", "-m", __name__, str(descriptor), *self._words]
        return subprocess.Popen(command, stdin=self._lifeline, stdout=quiet, stderr=quiet, pass_fds=[descriptor])

    def _watch(self) -> None:
        """Closing the listener then sends every job on by itself."""
        with self._cleanup, suppress(OSError):
            self._cleanup.callback(os.close, self._lifeline)
            for _ in range(MOST_RESTARTS):
                if self.process.wait() >= 0:
                    return
                self.process = self._launch()
            self.process.wait()


def can_fork() -> bool:
    # macOS's system libraries do not survive a fork, and of AMD's driver we cannot tell whether it has started.
    return sys.platform == "linux" and not Path("/dev/kfd").exists()


def start(preparation: str, *arguments: str) -> Server | None:
    """The server first calls `preparation`, which is given as module:function."""
    if not can_fork():
        return None
    with ExitStack() as cleanup:
        address = str(cleanup.enter_context(temporary_folder()) / "socket")
        listener = cleanup.enter_context(socket.socket(socket.AF_UNIX))
        try:
            listener.bind(address)
        except OSError:  # The path of a socket may be no longer than about 100 bytes.
            return None
        listener.listen(1024)
        os.environ[ADDRESS] = address
        return Server(listener, [preparation, *arguments], cleanup.pop_all())


def call(function: str, *arguments: Any) -> int | None:
    """Call `function` in a warm process and return its exit status, or None if there is no such process."""
    request = {"function": function, "arguments": arguments, "folder": str(Path.cwd()), "environment": dict(os.environ)}
    with socket.socket(socket.AF_UNIX) as connection:
        try:
            connection.connect(os.environ[ADDRESS])
            socket.send_fds(connection, [b"."], [1, 2])
            connection.sendall(json.dumps(request).encode() + b"\n")
            if not connection.recv(1):
                return None
        except (KeyError, OSError):
            return None
        status = connection.recv(1)
    if not status and not os.environ.get(QUIET):
        print("The job was killed, perhaps because memory ran out.", file=sys.stderr)
    return status[0] if status else 1


def cuda_has_started() -> bool:
    """Asks the driver, since any library may have started it. Asking does not."""
    try:
        driver = ctypes.CDLL("libcuda.so.1", os.RTLD_NOLOAD)
    except OSError:
        return False
    return bool(driver.cuDeviceGetCount(ctypes.byref(ctypes.c_int())) != CUDA_NOT_INITIALISED)


def _serve(listener: socket.socket, preparation: str, *arguments: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        gc.disable()
        # Libraries ask for a GPU as they are imported. With this, torch answers without starting CUDA.
        os.environ[GENTLE_CHECK] = "1"
        resolve_name(preparation)(*arguments)
        del os.environ[GENTLE_CHECK]
        if cuda_has_started():
            return
        # A collection would touch, and so copy, every page of the libraries in each fork.
        gc.freeze()
        gc.enable()
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
            connection, _ = listener.accept()
            if os.fork() == 0:
                listener.close()
                _work(connection)
            connection.close()
    finally:
        delete_scratch(Path(listener.getsockname()).parent)


def _work(connection: socket.socket) -> NoReturn:
    def die_with_job() -> None:
        try:
            connection.recv(1)
        finally:
            # Training answers SIGTERM by saving its progress. Anything else just ends.
            os.kill(os.getpid(), signal.SIGTERM)
            time.sleep(SECONDS_TO_SAVE)
            os._exit(1)

    try:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        _, descriptors, _, _ = socket.recv_fds(connection, 1, 2)
        for own, given in enumerate(descriptors, start=1):
            os.dup2(given, own)
        request = json.loads(connection.makefile("rb").readline())
        os.chdir(request["folder"])
        os.environ.update(request["environment"])
        function = resolve_name(request["function"])
        connection.sendall(b".")
        threading.Thread(target=die_with_job, daemon=True).start()
        connection.sendall(bytes([function(*request["arguments"])]))
    finally:
        os._exit(0)


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])), *sys.argv[2:])
    os._exit(0)
