"""Writes what a reviewer needs of a finished study into one zip file."""

import getpass
import re
import socket
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import chdir
from dataclasses import asdict, replace
from importlib.metadata import requires, version
from pathlib import Path
from typing import Any, TypeVar

import jinja2
import yaml

from cl_core.bundle import study_folder_files
from cl_core.config.load import Project
from cl_core.config.parts import MANIFEST
from cl_core.errors import UserError
from cl_core.files import file_digest, read_jsonl, replacing, write_json, write_jsonl, write_text
from cl_core.launch.planned import PlannedAgenda
from cl_core.plan.model import StudyPlan
from cl_core.plan.planner import make_plan
from cl_core.report.jobs import write_tables
from cl_core.report.scores.examples import training_inputs
from cl_core.store.records import FORMAT, OF_THIS_MACHINE, RECORD, Record, checksums, kept_files
from cl_core.store.scratch import ScratchStore
from cl_core.store.steps import PREDICTIONS, WITHIN
from cl_core.store.store import Store
from cl_core.use.sharing.config import PackedConfig
from cl_core.use.sharing.packs import STORE, STUDY

T = TypeVar("T")
SHOW_DATA = ("samples", "features")
"""The kinds of table and figure that show training data, or what may repeat it."""
QUOTED = re.compile(r"(?<!\w)'[^']+'(?!\w)")


class _NotingStore(ScratchStore):
    """Notes what a report works out from files that will stay behind."""

    def __init__(self, real: Store) -> None:
        super().__init__(real.root, real)
        self.noted: dict[str, dict[str, Any]] = {}

    def derived(self, step_id: str, name: str, work_out: Callable[[], T]) -> T:
        value = self.noted.setdefault(step_id, {})[name] = super().derived(step_id, name, work_out)
        return value


def pack_study(project: Project, name: str, file: Path) -> list[str]:
    """Returns what the user should know about the pack."""
    if file.exists():
        raise UserError(f"{file} exists, and nothing is overwritten. Choose a new file.")
    project = replace(project, config=project.config.model_copy(update={"run": [name]}))
    agenda = PlannedAgenda(make_plan(project))
    if left := len(agenda.pending):
        raise UserError(f"{name} has {left:,} steps to go. Run it first, or pack a part of it with `only`.")
    with tempfile.TemporaryDirectory() as temporary:
        packer = _Packer(project, agenda.plan.studies[name], agenda.store, Path(temporary, "pack"))
        packer.write(Path(temporary, "report"))
        with replacing(file) as draft, zipfile.ZipFile(draft, "w") as archive:
            for own in sorted(filter(Path.is_file, packer.folder.rglob("*"))):
                # Without the file's time and owner.
                entry = zipfile.ZipInfo(str(own.relative_to(packer.folder)))
                entry.external_attr = 0o644 << 16
                archive.writestr(entry, own.read_bytes(), zipfile.ZIP_DEFLATED)
        return list(packer.notes())


class _Packer:
    def __init__(self, project: Project, study: StudyPlan, store: Store, folder: Path) -> None:
        self.study, self.store, self.folder = study, _NotingStore(store), folder
        self.config = PackedConfig.of(project, study)
        self.places = self.config.places
        saved = {step for run in study.runs for step in run.saved}
        self.records = store.lineage((leaf for run in study.runs for leaf in run.leaves()), saved)
        self.left_out = [name for name, x in (*study.tables.items(), *study.figures.items()) if x["kind"] in SHOW_DATA]
        models = {task: run.final_model for run in study.runs for task in run.tasks}
        self.inputs = {x for task, model in models.items() for x in training_inputs(store, model, task) if " " in x}

    def write(self, scratch: Path) -> None:
        for source, target in self._code_files():
            self._copy_code(source, target)
        study = self._packed_study()
        self.folder.mkdir(exist_ok=True)
        with chdir(self.folder):
            write_tables(scratch, self.store, StudyPlan.from_json(study))
        write_json(self.folder / STUDY, {"format": FORMAT, "study": study, "plugins": self.config.values["plugins"]})
        for step, record in self.records.items():
            self._write_step(step, record)
        for name, text in study_folder_files().items():
            write_text(self.folder / name, text)
        config = yaml.safe_dump(self.places.hidden(self.config.values), sort_keys=False, allow_unicode=True)
        write_text(self.folder / "config" / "config.yaml", config)
        needed = (re.split("[<>=]", x)[0] for x in requires("cl-core") or () if ";" not in x)
        write_text(self.folder / "requirements.txt", "".join(f"{x}=={version(x).partition('+')[0]}\n" for x in needed))
        write_text(self.folder / "README.md", self._readme())

    def notes(self) -> Iterator[str]:
        if self.left_out:
            yield f"{', '.join(self.left_out)} can show training data, so the pack cannot rebuild that."
        names = "|".join(map(re.escape, {getpass.getuser(), socket.gethostname()} - {"root", "user", "localhost", ""}))
        for file in sorted(x for x in self.folder.rglob("*") if x.suffix in (".py", ".yaml") and names):
            if found := re.search(rf"\b({names})\b", file.read_text(encoding="utf-8", errors="replace")):
                yield f"{file.relative_to(self.folder)} holds {found[0]!r}, the name of this user or machine."

    def _code_files(self) -> Iterator[tuple[Path, Path]]:
        for path in dict.fromkeys(self.config.code):
            inner = [path / MANIFEST, *path.rglob("*.py")] if path.is_dir() else [path]
            for file in (x for x in inner if not any(part.startswith(".") for part in x.relative_to(path).parts)):
                yield file, self.folder / self.places.of(path) / file.relative_to(path)

    def _copy_code(self, source: Path, target: Path) -> None:
        """Unchanged, since a plug-in's code is in its keys."""
        for number, line in enumerate(source.read_bytes().decode(errors="replace").split("\n"), start=1):
            if self.places.hidden(line) != line:
                raise UserError(f"{source}:{number} holds a path of this machine, and a pack has none. Take it out.")
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(source.read_bytes())

    def _packed_study(self) -> dict[str, Any]:
        study = asdict(replace(self.study, is_part=False, image_names={}))
        for key in ("tables", "figures"):
            study[key] = {name: view for name, view in study[key].items() if view["kind"] not in SHOW_DATA}
        for run in study["runs"] if self.study.family == "text" else ():
            run["tasks"] = {task: self.config.metric(metric) for task, metric in run["tasks"].items()}
        # A caution quotes no example.
        study["notes"] = [x if x in study["cautions"] else self._cleaned(x) for x in study["notes"]]
        packed: dict[str, Any] = self.places.hidden(study)
        return packed

    def _cleaned(self, warning: str) -> str:
        for text in (x for x in self.inputs if x in warning):
            warning = warning.replace(text, "...")
        warning = QUOTED.sub(lambda x: "'...'" if any(x[0][1:-1] in text for text in self.inputs) else x[0], warning)
        return self.places.in_prose(warning)

    def _write_step(self, step: str, record: Record) -> None:
        """Only its predictions go along, and without their inputs, which another run may have trained on."""
        folder, files = self.folder / STORE / step, sorted({PREDICTIONS, WITHIN} & kept_files(record))
        for name in files:
            rows = read_jsonl(self.store.file(step, name))
            write_jsonl(folder / name, ({key: x for key, x in row.items() if key != "input"} for row in rows))
        changes = {
            "bytes": record["bytes"] | {name: (folder / name).stat().st_size for name in files},
            "sha256": checksums(record) | {name: file_digest(folder / name) for name in files},
            "packed": record.get("packed", checksums(record)),
            "forgotten": sorted(record["bytes"].keys() - files),
            "derived": self.store.noted.get(step, {}),
            "warnings": list(map(self._cleaned, record["warnings"])),
        }
        kept = {name: value for name, value in record.items() if name not in (*OF_THIS_MACHINE, "remade")}
        write_json(folder / RECORD, self.places.hidden(kept | changes))

    def _readme(self) -> str:
        inputs = {self.places.of(x): file_digest(x) if x.is_file() else "" for x in self.config.inputs}
        versions = sorted({f"{name} {x}" for record in self.records.values() for name, x in record["versions"].items()})
        template = jinja2.Template(Path(__file__).with_name("README.md.jinja").read_text("utf-8"), trim_blocks=True)
        values = {"study": self.study, "inputs": inputs, "versions": versions, "left_out": self.left_out}
        return template.render(values, release=version("cl-core")) + "\n"
