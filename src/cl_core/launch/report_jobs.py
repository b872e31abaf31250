"""The entry point of the jobs that score a study and write its tables."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from cl_core.config.trackers import Trackers
from cl_core.files import read_json
from cl_core.garbage import spare_full_collections
from cl_core.jobs.execute import mending
from cl_core.jobs.logs import logged
from cl_core.launch.specs import finder, store_of
from cl_core.plan.model import StudyPlan
from cl_core.report.tracking.ledger import send_study
from cl_core.store.store import Store


def run_report_job(job: Callable[[Path, Store, StudyPlan], None], spec: str, log: str) -> None:
    spare_full_collections()
    sys.exit(report_job_status(job, spec, log))


def run_tracking_job(spec: str, log: str) -> None:
    spare_full_collections()
    content = read_json(Path(spec))
    output, study, trackers = Path(content["output"]), content["study"]["name"], Trackers(**content["trackers"])
    logged(Path(log), study, partial(send_study, output, study, trackers))


def report_job_status(job: Callable[[Path, Store, StudyPlan], None], spec: str, log: str) -> int:
    content = read_json(Path(spec))
    store, study = store_of(spec), StudyPlan.from_json(content["study"])
    work = partial(job, Path(content["output"]), store, study)
    # Under a scheduler this job runs on the login node, where nothing may train.
    find = finder(spec) if content["is_local"] else None
    return logged(Path(log), study.name, lambda say: mending(work, store, say, 1, find))
