"""Opens a pack, and rebuilds its tables."""

import zipfile
import zlib
from contextlib import chdir
from pathlib import Path

from cl_core.config.code import make_importable
from cl_core.errors import UserError
from cl_core.files import new_folder, read_json
from cl_core.plan.model import StudyPlan
from cl_core.report.jobs import write_tables
from cl_core.report.page.whole import write_page
from cl_core.store.records import check_format
from cl_core.store.store import Store

STUDY, STORE, REBUILT = "packed/study.json", "packed/store", "rebuilt"


def extract(file: Path, folder: Path) -> None:
    try:
        with zipfile.ZipFile(file) as archive, new_folder(folder) as draft:
            if STUDY not in archive.namelist():
                raise UserError(f"{file} is not a pack. Name a file that `cl-core pack` wrote.")
            archive.extractall(draft)
            check_format(file, read_json(draft / STUDY)["format"])
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise UserError(f"{file} is not a whole pack ({error}). Get it again.") from None


def rebuild(folder: Path) -> Path:
    """Returns the folder of its tables."""
    content = read_json(folder / STUDY)
    study, store = StudyPlan.from_json(content["study"]), Store(folder.absolute() / STORE)
    make_importable(*(str((folder / name).absolute().parent) for name in content["plugins"]))
    # A metric's file is named as it lies in the pack.
    with chdir(folder):
        write_tables(Path(REBUILT), store, study)
        write_page(f"{REBUILT}/report.html", [study.name])
    return folder / REBUILT / "tables" / study.name
