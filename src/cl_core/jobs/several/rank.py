"""One rank of a job. torchrun starts it."""

import logging
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

import torch.distributed as dist

from cl_core.files import write_json
from cl_core.garbage import spare_full_collections
from cl_core.jobs.heartbeat import Heartbeat
from cl_core.jobs.job import AnyJob, Job
from cl_core.jobs.logs import cause_of, without_a_terminal
from cl_core.jobs.placing import placed
from cl_core.jobs.several.mail import Failure, Mail, Order
from cl_core.jobs.work import check_code, work
from cl_core.ranks.group import Group, largest
from cl_core.ranks.passes import Passes
from cl_core.store.records import Lost
from cl_core.store.steps import step_from_json
from cl_core.store.store import Store

SECONDS_BETWEEN_BEATS = 0.5
LOOPBACK = "lo" if sys.platform == "linux" else "lo0"


def run_rank(folder: str) -> None:
    mail, rank = Mail(Path(folder)), int(os.environ["RANK"])
    order = mail.order()
    _start_afresh(mail.log(rank))
    threading.Thread(target=_beat, args=(mail, rank, order["parent"], threading.get_ident()), daemon=True).start()
    try:
        with without_a_terminal():
            _work(mail, rank, order)
    except Exception as error:
        lost = (str(error.file), error.problem) if isinstance(error, Lost) else None
        mail.fail(Failure(rank, cause_of(error, "the job's log"), _is_consequence(error), lost))
        # Leaving in the usual way would wait for the other ranks.
        os._exit(1)


def _start_afresh(log: Path) -> None:
    """A forked rank has its job's handlers and files."""
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    logging.disable(logging.NOTSET)
    sys.stdout = sys.stderr = log.open("w", encoding="utf-8", buffering=1)
    for descriptor in (1, 2):
        os.dup2(sys.stdout.fileno(), descriptor)
    os.environ |= dict.fromkeys(("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"), LOOPBACK)


def _work(mail: Mail, rank: int, order: Order) -> None:
    step, out = step_from_json(order["step"]), mail.folder / f"out{rank}" if rank else Path(order["out"])
    out.mkdir(exist_ok=True)
    check_code(step)
    Heartbeat.file = Path(order["heartbeat"]) if order["heartbeat"] and not rank else None
    Passes.has_plugins, Passes.needs_stage = any(part.code for part in step.parts), step.trains
    job: AnyJob = Job(step, Store(Path(order["store"])), out, print if rank else mail.say, order["code"])

    @contextmanager
    def joined() -> Iterator[str]:
        with placed(job, order["threads"], order["cards"][rank] if order["cards"] else None) as hardware:
            Group.join(job.device)
            yield hardware

    record = work(job, order["threads"], joined())
    print(f"peak memory: {record['peak_bytes'] / 1e6:,.0f} MB")
    [peak] = largest([record["peak_bytes"]])
    if not rank:
        write_json(mail.record_file, record | {"peak_bytes": int(peak), "devices": Group.size})
    Group.leave()


def _beat(mail: Mail, rank: int, parent: int, worker: int) -> NoReturn:
    try:
        while os.getppid() == parent:
            frame = sys._current_frames()[worker]
            place = f"{frame.f_code.co_filename}:{frame.f_lineno}, in {frame.f_code.co_qualname}"
            del frame
            mail.beat(rank, os.getpid(), Group.exchanges(), Group.is_writing, place)
            time.sleep(SECONDS_BETWEEN_BEATS)
    finally:
        os._exit(1)


def _is_consequence(error: Exception) -> bool:
    """gloo reports a peer that is gone as a plain RuntimeError."""
    innermost = traceback.extract_tb(error.__traceback__)[-1].filename
    is_exchange = isinstance(error, RuntimeError) and (
        "gloo" in str(error) or innermost.endswith("distributed_c10d.py")
    )
    return is_exchange or isinstance(error, dist.DistError)


if __name__ == "__main__":
    spare_full_collections()
    run_rank(sys.argv[1])
