"""Writes what a reviewer needs of a finished study into one zip file."""

import getpass
import re
import socket
import zipfile
from collections.abc import Iterator
from dataclasses import asdict, replace
from importlib.metadata import requires, version
from pathlib import Path
from typing import Any

import jinja2
import yaml

from cl_core.bundle import study_folder_files
from cl_core.config.families import families
from cl_core.config.load import Project
from cl_core.config.parts import MANIFEST
from cl_core.errors import UserError
from cl_core.files import file_digest, replacing, temporary_folder, write_json, write_text
from cl_core.launch.planned import PlannedAgenda
from cl_core.plan.model import Run, StudyPlan
from cl_core.plan.planner import make_plan
from cl_core.report.jobs import write_tables
from cl_core.store.records import FORMAT
from cl_core.store.store import Store
from cl_core.use.family import tools_of
from cl_core.use.sharing import contents
from cl_core.use.sharing.config import PackedConfig
from cl_core.use.sharing.packed_steps import NotingStore, write_step
from cl_core.use.sharing.redaction import Redaction


def pack_study(project: Project, name: str, file: Path) -> list[str]:
    """Returns what the user should know about the pack."""
    if file.exists():
        raise UserError(f"{file} exists, and nothing is overwritten. Choose a new file.")
    project = replace(project, config=project.config.model_copy(update={"run": [name]}))
    agenda = PlannedAgenda(make_plan(project))
    if left := len(agenda.pending):
        raise UserError(f"{name} has {left:,} steps to go. Run it first, or pack a part of it with `only`.")
    with temporary_folder() as temporary:
        packer = _Packer(project, agenda.plan.studies[name], agenda.store, temporary / "pack")
        packer.write(temporary / "report")
        with replacing(file) as draft, zipfile.ZipFile(draft, "w") as archive:
            for own in sorted(filter(Path.is_file, packer.folder.rglob("*"))):
                # Without the file's time and owner.
                entry = zipfile.ZipInfo(str(own.relative_to(packer.folder)))
                entry.external_attr = 0o644 << 16
                archive.writestr(entry, own.read_bytes(), zipfile.ZIP_DEFLATED)
        return list(packer.notes())


class _Packer:
    def __init__(self, project: Project, study: StudyPlan, store: Store, folder: Path) -> None:
        self.study, self.store, self.folder = study, NotingStore(store), folder
        self.config = PackedConfig.of(project, study)
        self.places, self.records = self.config.places, study.records(store)
        self.told = tools_of(families()[study.family]).pack_filter(store, study)
        self.redaction = Redaction(self.places, self.told)
        self.withheld = 0
        """How many predictions were left out."""
        self.tables = {name: x for name, x in study.tables.items() if x["kind"] in contents.TABLES}
        self.figures = {name: x for name, x in study.figures.items() if x["kind"] in contents.FIGURES}
        self.left_out = [x for x in study.tables if x not in self.tables]
        self.left_out += [x for x in study.figures if x not in self.figures]
        self.redacted: list[str] = []
        """The lines of code, and the config, that differ in the pack."""

    def write(self, scratch: Path) -> None:
        for source, target in self._code_files():
            self._copy_code(source, target)
        study = self._packed_study()
        # Only to note what the reviewer's report will ask for. The metrics are read where they lie here.
        runs = [x | {"tasks": run.tasks} for x, run in zip(study["runs"], self.study.runs, strict=True)]
        write_tables(scratch, self.store, StudyPlan.from_json(study | {"runs": runs}))
        for step in self.records:
            target = self.folder / contents.STORE / step
            self.withheld += write_step(self.store, step, self.told, self.redaction, target)
        for name, text in study_folder_files().items():
            write_text(self.folder / name, text)
        config = self.redaction.of_value(self.config.values)
        self.redacted += ["the config"] * (config != self.places.hidden(self.config.values))
        write_text(self.folder / "config" / "config.yaml", yaml.safe_dump(config, sort_keys=False, allow_unicode=True))
        needed = (re.split("[<>=]", x)[0] for x in requires("cl-core") or () if ";" not in x)
        write_text(self.folder / "requirements.txt", "".join(f"{x}=={version(x).partition('+')[0]}\n" for x in needed))
        write_text(self.folder / "README.md", self._readme())
        files = sorted(str(x.relative_to(self.folder)) for x in self.folder.rglob("*") if x.is_file())
        content = {"format": FORMAT, "study": study, "plugins": self.config.values["plugins"], "files": files}
        write_json(self.folder / contents.STUDY, content)

    def notes(self) -> Iterator[str]:
        if self.left_out:
            yield (
                f"{', '.join(self.left_out)} can show training data, so the pack leaves that out and cannot rebuild it."
            )
        if count := self.withheld:
            yield f"{count:,} predictions may repeat training data, so the pack has their tasks' scores in their place."
        if self.redacted:
            yield (
                f"a path or a training example was taken out of the pack's copy of {', '.join(self.redacted)}. Check "
                "that training from that copy still does what you intend."
            )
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
        code = source.read_bytes().decode(errors="surrogateescape")
        packed = self.redaction.of_code(code)
        for number, (line, new) in enumerate(zip(code.split("\n"), packed.split("\n"), strict=True), start=1):
            # The code is likely to read what lies there, and could not in the pack.
            if self.places.hidden(line) != line:
                raise UserError(f"{source}:{number} holds a path of this machine, and a pack has none. Take it out.")
            self.redacted += [f"{target.relative_to(self.folder)}:{number}"] * (new != line)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(packed.encode(errors="surrogateescape"))

    def _packed_study(self) -> dict[str, Any]:
        """A caution quotes no example, and any other note may."""
        study = {name: value for name, value in asdict(self.study).items() if name in contents.STUDY_FIELDS}
        count = len(set(self.study.notes).difference(self.study.cautions))
        left_out = [f"The pack leaves out the warnings of planning ({count}), since they can quote data."] * bool(count)
        study |= {"notes": [*left_out, *self.study.cautions], "tables": self.tables, "figures": self.figures}
        packed: dict[str, Any] = self.redaction.of_value(study | {"runs": list(map(self._packed_run, self.study.runs))})
        return packed

    def _packed_run(self, run: Run) -> dict[str, Any]:
        packed = {name: value for name, value in asdict(run).items() if name in contents.RUN_FIELDS}
        packed["tasks"] |= {task: self.config.metric(metric) for task, metric in run.metrics.items()}
        return packed | {"history": {name: x for name, x in run.history.items() if name in contents.HISTORY_FIELDS}}

    def _readme(self) -> str:
        inputs = {self.places.of(x): file_digest(x) if x.is_file() else "" for x in self.config.inputs}
        versions = sorted({f"{name} {x}" for record in self.records.values() for name, x in record["versions"].items()})
        template = jinja2.Template(Path(__file__).with_name("README.md.jinja").read_text("utf-8"), trim_blocks=True)
        values = {"study": self.study, "inputs": inputs, "versions": versions, "left_out": self.left_out}
        values |= {"withheld": self.withheld, "redacted": self.redacted}
        return template.render(values, release=version("cl-core")) + "\n"
