"""A finished step's record, and reading its files: each is checked against the record's checksum first."""

import re
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from cl_core.bundle import COMMAND
from cl_core.errors import UserError
from cl_core.files import file_digest, is_inner_path, read_note, signature
from cl_core.store.steps import kind_of, known_kinds

FORMAT = 2
RECORD = "step.json"
OF_THIS_MACHINE = ("backbone_folder", "import_paths")
"""The entries of a record that name places."""


class Record(TypedDict):
    format: int
    kind: str
    key: str
    version: int
    settings: dict[str, Any]
    parents: dict[str, str]
    code: str
    keep: str | None
    finished: float
    seconds: float
    device: str
    shared_card: bool
    threads: int
    versions: dict[str, str]
    facts: Any
    warnings: list[str]
    bytes: dict[str, int]
    sha256: dict[str, str]
    peak_bytes: NotRequired[int]
    """Of the device that needed most."""
    devices: NotRequired[int]
    """How many it ran on, if more than one."""
    import_paths: NotRequired[list[str]]
    backbone_folder: NotRequired[str | None]
    remade_differently: NotRequired[bool]
    remade: NotRequired[dict[str, str]]
    """The checksums of files that were made a second time. A GPU, or another CPU, may then round differently."""
    forgotten: NotRequired[list[str]]
    """Files that `cl-core forget` removed."""
    kept_scores: NotRequired[dict[str, dict[str, dict[str, Any]]]]
    """By task and metric, the scores of the predictions that it removed."""
    scrubbed: NotRequired[list[str]]
    """The tasks for whose sake it removed texts from the method's memory."""
    cut_together: NotRequired[list[str]]
    """Files that lost the answers which stand for one example. They fit each other, and no other copy."""
    one_shot_labels: NotRequired[list[str]]
    """Labels with one training example that stay, since further examples had them."""
    derived: NotRequired[dict[str, Any]]
    """What reports had worked out from files that were then forgotten, or left out of a pack."""
    packed: NotRequired[dict[str, str]]
    """It came from a pack. These are the checksums that its files had when it was made."""
    made_as: NotRequired[str]
    """The id that it was made under, if it has another now."""
    saved: NotRequired[bool]
    """It came from a saved state, so its parents may not be in this store."""


class Lost(UserError):
    """A finished step's file is damaged or gone. Making the step again brings it back."""

    def __init__(self, file: Path, problem: str) -> None:
        super().__init__(
            f"{file} {problem}. Run `{COMMAND} verify --mend` and then the study, both with its --configfile. "
            "The file is made again, and no other result changes."
        )
        self.file, self.problem = file, problem
        self.step_id = f"{file.parent.parent.name}/{file.parent.name}"


def failed_replay(record: Record) -> str | None:
    return kind_of(record["kind"]).failed_replay(record["settings"], record["facts"])


_records: dict[Path, tuple[object, Record | None]] = {}
_sound_files: set[object] = set()


def read_record(folder: Path) -> Record:
    """The result is shared between callers, so it must not be changed."""
    file = folder / RECORD
    try:
        if _records.get(file, (None,))[0] != (found := signature(file)):
            record = read_note(file)
            is_own = (record.get("kind"), record.get("key")) == (folder.parent.name, folder.name)
            _records[file] = found, _whole(folder, record) if is_own else None
    except FileNotFoundError:
        raise Lost(file, "is missing") from None
    if not (whole := _records[file][1]):
        raise Lost(file, "is damaged")
    return whole


def read_as(folder: Path, record: dict[str, Any]) -> None:
    """Take this for the folder's record, for as long as its file stays as it is."""
    _records[folder / RECORD] = signature(folder / RECORD), _whole(folder, record)


def _whole(folder: Path, record: Any) -> Record | None:
    try:
        check_format(folder, max(FORMAT, record["format"]))
        is_whole = Record.__required_keys__ <= record.keys() and record["bytes"].keys() == record["sha256"].keys()
        is_whole &= _stays_in_its_store(record)
        if kind := known_kinds().get(record["kind"]):
            names, settings, parents = kind.setting_names(), record["settings"].keys(), kind.parent_type()
            is_whole &= {name for name in names if names[name]} <= settings <= names.keys()
            is_whole &= kind.facts.__required_keys__ <= record["facts"].keys()
            is_whole &= parents.gathered(record["parents"]).keys() <= parents.__dataclass_fields__.keys()
    except (ValueError, KeyError, TypeError, AttributeError):
        return None
    if is_whole:
        check_format(folder, record["format"])
    return record if is_whole else None


def is_step_id(name: object) -> bool:
    return isinstance(name, str) and bool(re.fullmatch(r"\w+/[\w-]+", name))


def _stays_in_its_store(record: Any) -> bool:
    """Its names become paths, and it may be a stranger's."""
    facts, classes = record["facts"], record["facts"].get("classes")
    steps = [f"{record['kind']}/{record['key']}", *record["parents"].values(), *filter(None, [facts.get("frozen_in")])]
    files = [*record["bytes"], *record.get("cut_together", ())]
    files += [
        x for own in (classes.values() if isinstance(classes, dict) else ()) for x in own.values() if isinstance(x, str)
    ]
    return all(map(is_step_id, steps)) and all(is_inner_path(name) and "/" not in name for name in files)


def check_format(path: Path, found: int) -> None:
    if found != FORMAT:
        cure = "Upgrade it" if found > FORMAT else f"Run `{COMMAND} migrate`"
        raise UserError(f"{path} has format {found}, and this cl-core has {FORMAT}. {cure}.")


def checksums(record: Record) -> dict[str, str]:
    return {**record["sha256"], **record.get("remade", {})}


def kept_files(record: Record) -> set[str]:
    return record["bytes"].keys() - record.get("forgotten", ())


def checked(folder: Path, name: str) -> Path:
    """The path of one of a finished step's files, which is as the step wrote it."""
    file, expected = folder / name, checksums(read_record(folder))[name]
    try:
        found = file, expected, signature(file)
        if found not in _sound_files and file_digest(file) != expected:
            raise Lost(file, "is damaged")
    except FileNotFoundError:
        raise Lost(file, "was pruned or deleted") from None
    _sound_files.add(found)
    return file
