"""Opens a pack, which is a stranger's file: nothing in it may name a place outside its folder, or run unasked."""

import shutil
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from pydantic import TypeAdapter, ValidationError

from cl_core.config.base import Name
from cl_core.config.code import make_importable
from cl_core.config.parts import MANIFEST
from cl_core.deleting import delete_scratch
from cl_core.errors import UserError
from cl_core.files import is_inner_path, new_folder, read_json
from cl_core.metrics.text import metric_name
from cl_core.plan.model import StudyPlan
from cl_core.report.jobs import write_tables
from cl_core.report.page.whole import write_page
from cl_core.report.scores.kept import kept_scores
from cl_core.store.records import Lost, check_format, is_step_id, kept_files
from cl_core.store.store import Store
from cl_core.use.sharing.contents import ALWAYS, FILE_NAME, REBUILT, STORE, STUDY

ASK_AGAIN = "Ask its author to pack the study again."
ADDED_BY_ARCHIVERS = {"__MACOSX", ".DS_Store", "Thumbs.db"}


@dataclass(frozen=True)
class Pack:
    study: StudyPlan
    plugins: list[str]

    @property
    def own_metrics(self) -> list[str]:
        """Those that are code of the pack's author."""
        return sorted({metric for run in self.study.runs for metric in run.own_metrics.values()})


def extract(file: Path, folder: Path) -> Pack:
    """The folder appears only if the pack is sound."""
    try:
        with zipfile.ZipFile(file) as archive, new_folder(folder) as draft, _judging(file, draft):
            names = _members(file, archive)
            if (size := sum(archive.getinfo(x).file_size for x in names)) > shutil.disk_usage(draft).free:
                raise UserError(f"{file} unpacks to {size / 1e9:,.1f} GB, which the disk has no room for.")
            archive.extractall(draft, names)
            return _checked(file, draft, set(names))
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise UserError(f"{file} is not a whole pack ({error}). Get it again.") from None


def unpack(file: Path, folder: Path, run_code: bool) -> Pack:
    """Its tables are then below `REBUILT`. If they cannot be rebuilt, nothing is left."""
    existed, folder = folder.exists(), folder.absolute()
    pack = extract(file, folder)
    try:
        with _judging(file, folder):
            _rebuild(file, pack, folder, run_code)
    except BaseException:
        delete_scratch(folder)
        if existed:
            folder.mkdir()
        raise
    return pack


@contextmanager
def _judging(file: Path, folder: Path) -> Iterator[None]:
    try:
        yield
    except Lost as lost:
        name = str(lost.file.relative_to(folder))
        if not lost.file.exists():
            raise _incomplete(file, name) from None
        raise UserError(f"{file} is not a valid pack: its {name!r} is damaged. {ASK_AGAIN}") from None
    except (UserError, zipfile.BadZipFile, zlib.error, EOFError):
        raise
    except Exception as error:  # Any value of any file may be wrong.
        cause = error.errors()[0]["msg"] if isinstance(error, ValidationError) else f"{type(error).__name__}: {error}"
        shown = "".join(filter(str.isprintable, cause))
        raise UserError(f"{file} is not a valid pack ({shown:.200}). {ASK_AGAIN}") from None


def _incomplete(file: Path, lacking: str) -> UserError:
    return UserError(f"{file} is incomplete: it lacks {lacking!r}. {ASK_AGAIN}")


def _members(file: Path, archive: zipfile.ZipFile) -> list[str]:
    listed = (x.filename for x in archive.infolist() if not x.is_dir())
    names = Counter(x for x in listed if ADDED_BY_ARCHIVERS.isdisjoint(PurePosixPath(x).parts))
    if not any(name.startswith(f"{STORE}/") or name == STUDY for name in names):
        raise UserError(f"{file} is not a pack. Name a file that `cl-core pack` wrote.")
    if STUDY not in names:
        raise _incomplete(file, STUDY)
    for name, count in names.items():
        if count > 1 or not is_inner_path(name) or not FILE_NAME.fullmatch(name):
            problem = "twice" if count > 1 else "which no pack has"
            raise UserError(f"{file} is not a valid pack: it holds {name!r}, {problem}. {ASK_AGAIN}")
    return list(names)


def _checked(file: Path, folder: Path, names: set[str]) -> Pack:
    content = read_json(folder / STUDY)
    check_format(file, content["format"])
    pack = Pack(StudyPlan.from_json(content["study"]), content["plugins"])
    study = TypeAdapter(StudyPlan).validate_python(content["study"])
    # These become the names of files and folders.
    TypeAdapter(list[Name]).validate_python([study.name, *study.tables, *study.figures, *(x.order for x in study.runs)])
    steps = [step for run in study.runs for step in (*run.leaves(), *run.saved, *filter(None, [run.final_model]))]
    if study.is_part or not all(map(is_step_id, steps)):
        raise ValueError("its study names a step or a place that no study has")
    sources = [source for x in pack.own_metrics if (source := x.rpartition(":")[0]).endswith(".py")]
    for name in (*ALWAYS, *sources, *(f"{x}/{MANIFEST}" for x in pack.plugins), *content.get("files", ())):
        if not is_inner_path(name):
            raise ValueError(f"{name} lies outside it")
        if name not in names:
            raise _incomplete(file, name)
    store = Store(folder / STORE)
    for step, record in study.records(store).items():
        for name in kept_files(record):
            store.file(step, name)
    return pack


def _rebuild(file: Path, pack: Pack, folder: Path, run_code: bool) -> None:
    study, store = replace(pack.study, runs_packed_code=run_code), Store(folder / STORE)
    if run_code:
        make_importable(*(str((folder / name).parent) for name in pack.plugins))
    elif metric := next(_metrics_without_scores(study, store), None):
        raise UserError(
            f"the scores of {file} need its own metric {metric!r}, and cl-core runs no code from a pack without your "
            "permission. If you trust its author, add --run-code."
        )
    # A metric's file is named as it lies in the pack. But libraries read settings from the working directory.
    with chdir(folder if run_code else Path.cwd()):
        write_tables(folder / REBUILT, store, study)
        write_page(str(folder / REBUILT / "report.html"), [study.name])


def _metrics_without_scores(study: StudyPlan, store: Store) -> Iterator[str]:
    for run in study.runs:
        for record in (store.record(step) for _, step in run.evaluations):
            scored = (x for x in run.own_metrics.items() if f"data {x[0]}" in record["parents"])
            yield from (metric for task, metric in scored if metric_name(metric) not in kept_scores(record, task))
