"""Opens a store of any format. It is converted in memory, and on the disk only once something is to be written."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from cl_core.deleting import delete_files
from cl_core.files import file_digest, read_note, sync, write_json
from cl_core.migrate.lookup import Json, LegacyLookup
from cl_core.migrate.records import Conversion, converted, id_of, upgraded
from cl_core.store.records import FORMAT, RECORD, check_format, read_as
from cl_core.store.steps import AnyStep, known_kinds
from cl_core.store.store import STEP_ID, Store

MARKER, IDS = "format.json", "former_ids.json"


class ConvertedStore(Store):
    """Until `upgrade`, each step lies in its old folder and answers to its new id."""

    def __init__(self, root: Path, conversion: Conversion | None, lookup: LegacyLookup) -> None:
        """Without a `conversion`, the marker says that the store has format 2."""
        super().__init__(root)
        self.conversion, self.lookup = conversion, lookup
        self.overlay = conversion.records if conversion else {}
        self._places = {id_of(record): name for name, record in self.overlay.items()}
        for name, record in self.overlay.items():
            read_as(root / name, record)

    @property
    def former_ids(self) -> dict[str, str]:
        return self.conversion.ids if self.conversion else read_note(self.root / IDS)

    def folder(self, step_id: str) -> Path:
        return self.root / self._places.get(step_id, step_id)

    def _names(self, kind: str) -> list[str]:
        unmoved = (name for name in super()._names(kind) if name not in self.overlay)
        return sorted([*unmoved, *(step for step in self._places if fnmatch(step.partition("/")[0], kind))])

    def upgrade(self) -> None:
        if self.conversion is not None:
            self.convert()

    def convert(self) -> int:
        """The map of ids comes first and the marker last, so that the next command finishes what a kill left."""
        with self.lock("migration"):
            conversion = _conversion(self.root, self.lookup)
            if conversion.records:
                delete_files([self.root / MARKER])
                write_json(self.root / IDS, conversion.ids)
                sync(self.root / IDS)
            self.conversion, self.overlay, self._places = None, {}, {}
            for name, record in conversion.records.items():
                self._move(name, record, conversion.ids)
            write_json(self.root / MARKER, {"format": FORMAT, "unsettled": sorted(set(conversion.doubts.values()))})
        return len(conversion.records)

    def _move(self, name: str, record: Json, ids: Mapping[str, str]) -> None:
        for claim in sorted(self.claims_folder(name).glob("*")) if name != id_of(record) else ():
            claimant = ids.get(claim.name.replace("--", "/", 1), claim.name).replace("/", "--")
            self.claims_folder(id_of(record)).mkdir(parents=True, exist_ok=True)
            claim.rename(self.claims_folder(id_of(record)) / claimant)
        write_json(self.folder(name) / RECORD, record)
        self.folder(name).rename(self.folder(id_of(record)))


def open_store(root: Path, planned: Collection[AnyStep] = ()) -> ConvertedStore:
    lookup, marker = LegacyLookup(root, planned), read_note(root / MARKER)
    check_format(root / MARKER, max(FORMAT, marker.get("format", 0)))
    is_current = marker and not any(_can_be_settled(root, step, lookup) for step in marker.get("unsettled", ()))
    return ConvertedStore(root, None if is_current else _conversion(root, lookup), lookup)


def knowing(store: Store, planned: Iterable[AnyStep]) -> Store:
    """The same store, unless a plan's images or models settle what its records left open."""
    assert isinstance(store, ConvertedStore)
    if not (store.conversion.doubts if store.conversion else read_note(store.root / MARKER).get("unsettled")):
        return store
    wiser = open_store(store.root, list(planned))
    return store if wiser.overlay == store.overlay else wiser


def convert_all(store: Store) -> int:
    """It also finds steps that an earlier release has added since. Returns how many records changed."""
    assert isinstance(store, ConvertedStore)
    return store.convert()


def overlay_of(store: Store) -> dict[str, Json]:
    """For another process, where a read-only store could not be converted."""
    return store.overlay if isinstance(store, ConvertedStore) else {}


def overlaid(root: Path, overlay: dict[str, Json]) -> Store:
    return ConvertedStore(root, Conversion({}, overlay), LegacyLookup(root)) if overlay else Store(root)


def _conversion(root: Path, lookup: LegacyLookup) -> Conversion:
    return converted(raw_records(root), read_note(root / IDS), lookup)


def raw_records(root: Path) -> dict[str, Json]:
    """Those that can be read, and are of a known kind."""
    found: dict[str, Any] = {}
    for file in sorted(root.glob(f"[!.]*/*/{RECORD}")):
        name, record = f"{file.parent.parent.name}/{file.parent.name}", read_note(file)
        with suppress(KeyError, TypeError, AttributeError, OSError):
            is_own = id_of(record) == name or (
                record["format"] == FORMAT and "made_as" in record and not (root / id_of(record)).exists()
            )
            if STEP_ID.fullmatch(name) and is_own and record["kind"] in known_kinds() and record["format"] <= FORMAT:
                found[name] = _with_checksums(file.parent, record) | {"parents": dict(record["parents"])}
    return found


def _with_checksums(folder: Path, record: Json) -> Json:
    """Of a file that it made again with other bytes, commit b6ab98f kept only the first copy's checksum."""
    if not record.get("remade_differently") or "remade" in record:
        return record
    return record | {
        "remade": {name: file_digest(folder / name) for name in record["bytes"] if (folder / name).exists()}
    }


def _can_be_settled(root: Path, step: str, lookup: LegacyLookup) -> bool:
    """If the step is gone, another may stand for its doubt."""
    record = read_note(root / step / RECORD)
    return not record or upgraded(record, record["parents"], lookup)[0] != record
