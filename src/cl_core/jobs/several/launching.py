"""Runs a step on several devices through torchrun's agent, and ends all ranks when one fails."""

import logging
import os
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from torch.distributed import TCPStore
from torch.distributed.elastic.multiprocessing import DefaultLogsSpecs
from torch.distributed.elastic.multiprocessing.errors import ChildFailedError
from torch.distributed.launcher.api import LaunchConfig, elastic_launch

from cl_core.errors import UserError
from cl_core.files import read_json, temporary_folder, write_json
from cl_core.jobs import warm
from cl_core.jobs.heartbeat import Heartbeat
from cl_core.jobs.job import AnyJob
from cl_core.jobs.placing import leased
from cl_core.jobs.several import rank
from cl_core.jobs.several.mail import Mail, Order
from cl_core.jobs.several.watch import HangWatch
from cl_core.jobs.termination import deferring_termination
from cl_core.store.records import Lost

LOOPBACK = "127.0.0.1"
SECONDS_BETWEEN_LOOKS = 0.2
GO_ON = "Run the same command again to resume from the saved progress."
SECONDS_TO_END = 10
"""For the other ranks, once one has been killed."""


def work_on_ranks(job: AnyJob, threads: int) -> dict[str, Any]:
    """Returns the step's record. `threads` is for each rank."""
    count = job.step.devices
    with leased(job) as cards, temporary_folder() as folder:
        mail = Mail(folder)
        order = Order(
            step=job.step.to_json(),
            store=str(job.store.root),
            out=str(job.out),
            code=job.code,
            threads=threads,
            cards=cards,
            heartbeat=str(Heartbeat.file) if Heartbeat.file else None,
            parent=os.getpid(),
        )
        write_json(mail.order_file, order)
        job.say(f"starting {count} ranks")
        # A fork spares each rank the import of torch. It cannot use CUDA or OpenMP if its parent has.
        forks = not cards and threads == 1 and warm.can_fork() and not warm.cuda_has_started()
        with deferring_termination() as terminated, _Supervisor(job, mail, terminated) as supervisor:
            endings = _launch(folder, count, forks)
        for number in (x for x in range(count) if mail.log(x).exists()):
            print(f"Output of rank {number}:\n{mail.log(number).read_text(encoding='utf-8', errors='replace')}")
        if endings:
            raise supervisor.error(endings)
        record: dict[str, Any] = read_json(mail.record_file)
        return record


def _launch(folder: Path, count: int, forks: bool) -> dict[int, int]:
    """Returns the exit statuses of the ranks that the agent saw fail."""
    with _rendezvous() as port, _without_logging():
        config = LaunchConfig(
            min_nodes=1,
            max_nodes=1,
            nproc_per_node=count,
            run_id=folder.name,
            rdzv_backend="static",
            rdzv_endpoint=f"{LOOPBACK}:{port}",
            rdzv_configs={"rank": 0},
            local_addr=LOOPBACK,
            max_restarts=0,
            monitor_interval=0.02,
            start_method="fork",
            logs_specs=DefaultLogsSpecs(str(folder)),
            # It would answer SIGTERM by killing the ranks, perhaps in the middle of a save.
            signals_to_handle="",
            shutdown_timeout=SECONDS_TO_END,
        )
        try:
            if forks:
                elastic_launch(config, rank.run_rank)(str(folder))
            else:
                elastic_launch(config, sys.executable)("-P", "-m", rank.__name__, str(folder))
        except ChildFailedError as error:
            return {number: failure.exitcode for number, failure in error.failures.items()}
    return {}


@contextmanager
def _rendezvous() -> Iterator[int]:
    """Yields a free port. The agent's own server would listen on every interface, so it is handed this one."""
    listener = socket.create_server((LOOPBACK, 0))
    port = listener.getsockname()[1]
    server = TCPStore(LOOPBACK, port, is_master=True, multi_tenant=True, master_listen_fd=listener.detach())
    yield server.port


@contextmanager
def _without_logging() -> Iterator[None]:
    """The agent would print its own account of a failure."""
    logging.disable()
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)


class _Supervisor(threading.Thread):
    """Passes on what the first rank says, and the signals that the ranks must get."""

    def __init__(self, job: AnyJob, mail: Mail, terminated: threading.Event) -> None:
        super().__init__(daemon=True)
        self.job, self.mail, self.terminated, self.count = job, mail, terminated, job.step.devices
        self.hang: str | None = None
        self._is_over = threading.Event()

    def __enter__(self) -> "_Supervisor":
        self.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._is_over.set()
        self.join()
        self._relay()

    def run(self) -> None:
        watch, sent = HangWatch(self.count), set[tuple[int, int]]()
        while not self._is_over.wait(SECONDS_BETWEEN_LOOKS):
            self._relay()
            statuses = self.mail.statuses(self.count)
            self.hang = self.hang or watch.verdict(statuses)
            if self.hang or self.mail.failures() or self.terminated.is_set():
                number = signal.SIGKILL if self.hang or self.mail.failures() else signal.SIGTERM
                for wanted in {(x.pid, number) for x in statuses.values()} - sent:
                    sent.add(wanted)
                    with suppress(ProcessLookupError):
                        os.kill(*wanted)

    def _relay(self) -> None:
        for message in self.mail.news():
            self.job.say(message)

    def error(self, endings: dict[int, int]) -> UserError:
        if self.hang:
            return UserError(f"{self.hang} {GO_ON}")
        failures = self.mail.failures()
        if failures and (first := failures[0]).lost:
            return Lost(Path(first.lost[0]), first.lost[1])
        silent = [x for x in range(self.count) if x not in {failure.rank for failure in failures}]
        if failures and not (first.is_consequence and silent):
            return UserError(f"{first.cause}\nThat was on rank {first.rank} of {self.count}.")
        if self.terminated.is_set():
            return UserError(f"stopped. {GO_ON}")
        ended = [x for x in silent if x in endings] or silent
        return UserError(
            f"rank {' or '.join(map(str, ended))} of {self.count} was killed, perhaps because memory ran out. {GO_ON}"
        )
