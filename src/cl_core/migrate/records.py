"""From the records of a store to those of format 2, under their new ids. It writes nothing."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from graphlib import TopologicalSorter

from cl_core.migrate.lookup import Json, LegacyLookup
from cl_core.store.records import FORMAT
from cl_core.store.steps import kind_of

PART_ROLES = ("learner", "objective", "drift", "classifier", "converter")
UNSETTLED = "unsettled"
"""In a record whose conversion lacked a clue: what it had in format 1, so that a later command can try again."""


@dataclass
class Conversion:
    ids: dict[str, str]
    """Every id that a step has had, with its id now."""
    records: dict[str, Json] = field(default_factory=dict)
    """Those that change, by the name of their folder. Parents come first."""
    doubts: dict[str, str] = field(default_factory=dict)
    """Each clue that was lacking, with one step that needs it."""


def id_of(record: Json) -> str:
    return f"{record['kind']}/{record['key']}"


def converted(found: Mapping[str, Json], earlier_ids: Mapping[str, str], lookup: LegacyLookup) -> Conversion:
    """`found` has every record by its folder's name, which a killed migration may have left behind the record's."""
    by_id = {id_of(record): (name, record) for name, record in found.items()}
    done = {old: new for old, new in earlier_ids.items() if old not in by_id}
    result, taken = Conversion(dict(done)), {step for step, (_, x) in by_id.items() if x["format"] == FORMAT}
    parents = {step: {role: done.get(x, x) for role, x in own["parents"].items()} for step, (_, own) in by_id.items()}
    for step in TopologicalSorter({step: by_id.keys() & own.values() for step, own in parents.items()}).static_order():
        (name, old), roles = by_id[step], {role: result.ids.get(x, x) for role, x in parents[step].items()}
        try:
            new, label, doubt = upgraded(old, roles, lookup)
            if new != old and not _is_opaque(old, parents[step].values(), by_id):
                taken.discard(step)
                new["key"] = _free_key(new, label, taken)
            elif new != old:
                kind_of(new["kind"]).from_record(new["settings"], roles)
        except (KeyError, TypeError, ValueError):
            # A damaged record keeps all that it has, and its step is made again where it is needed.
            result.records |= {name: old | {"format": FORMAT}} if old["format"] < FORMAT else {}
            continue
        taken.add(id_of(new))
        if id_of(new) != step:
            result.ids[step], new["made_as"] = id_of(new), new.get("made_as", step)
        if new != old or name != step:
            result.records[name] = new
        if doubt:
            result.doubts.setdefault(doubt, id_of(new))
    result.ids = {old: result.ids.get(new, new) for old, new in result.ids.items()}
    return result


def upgraded(record: Json, roles: Mapping[str, str], lookup: LegacyLookup) -> tuple[Json, str, str]:
    """The record with these parents and still its old key, the label of its new key, and any clue that was lacking."""
    new: Json = {name: value for name, value in record.items() if name != UNSETTLED}
    new |= {"format": FORMAT, "parents": dict(roles)}
    old = record.get(UNSETTLED) or {name: record[name] for name in ("key", "settings", "facts")}
    label = old["key"].rpartition("-")[0]
    # A key's first part is cut at 60 signs, perhaps just after a hyphen, which must not be stripped now.
    label += "x" * label.endswith("-")
    if record["format"] == FORMAT and UNSETTLED not in record:
        return new, label, ""
    paths, is_first = record.get("import_paths", ()), not roles.keys() & {"model", "encoder"}
    new["settings"], doubts = upgraded_settings(record["kind"], old["settings"], lookup, paths, is_first)
    new["facts"] = {name: value for name, value in record["facts"].items() if name != "is_backbone_checked"}
    if (images := roles.get("images")) and not new["settings"].get("content") and not record.get("saved"):
        content, doubt = lookup.content(images, _classes_read(new["settings"]))
        new["settings"] |= {"content": content} if content else {}
        doubts.append(doubt)
    if record["kind"] == "train_task" and is_first and not old["facts"].get("is_backbone_checked"):
        # Commit b6ab98f scored some models wrongly. Such a step must not answer to the right one's key.
        was_wrong, doubt = lookup.was_misread(new["settings"]["backbone"], record.get("backbone_folder"))
        label = f"misread-{label}" if was_wrong else label
        doubts.append(doubt)
    if doubt := " ".join(filter(None, doubts)):
        new[UNSETTLED] = old | {"facts": {"is_backbone_checked": old["facts"].get("is_backbone_checked")}}
    return new, label, doubt


def upgraded_settings(
    kind: str, old: Json, lookup: LegacyLookup, import_paths: Collection[str] = (), is_first: bool = False
) -> tuple[Json, list[str]]:
    settings, doubts = {name: value for name, value in old.items() if name != "corrected"}, []
    for role in (role for role in PART_ROLES if old.get(role)):
        settings[role], doubt = lookup.part(old[role], import_paths, is_first)
        doubts.append(doubt)
    if "network" in old:
        settings["network"] = old["network"] | {"published": _published(old["network"])}
    if kind == "train_task" and settings["learner"]["id"] == "ZeroShot" and old["backbone"]["backbone"] != "scratch":
        settings["untrained"] = True
    return settings, doubts


def _published(network: Json) -> Json:
    """It was JSON in a string, and an encoder was not cropped at its own size."""
    published: Json = json.loads(network.get("published") or "{}")
    if old := published.get("resizing"):
        resize = old["crop"] if network["image_size"] == old["crop"] and "start" not in old else old["resize"]
        own = {"resize": resize, "start": old.get("start", round((resize - old["crop"]) / 2))}
        published["resizing"] = own | {name: old[name] for name in ("crop", "interpolation")}
    return {"architecture": None, "resizing": None, "reads_bgr": False} | published


def _classes_read(settings: Json) -> list[str]:
    return settings.get("scored") or settings.get("classes") or [*settings.get("replayed", ()), *settings["task"]]


def _is_opaque(record: Json, parents: Collection[str], present: Collection[str]) -> bool:
    """A step of a saved state lacks its ancestors, so its id cannot be worked out again."""
    return bool(record.get("saved")) and any(x not in present and kind_of(x).is_reported for x in parents)


def _free_key(record: Json, label: str, taken: Collection[str]) -> str:
    """Two steps of format 1 may be one now. Both are kept, since other steps rest on each."""
    kind = kind_of(record["kind"])
    labels = (f"twin{number}-{label}" if number else label for number in range(len(taken) + 1))
    steps = (kind.from_record(record["settings"], record["parents"], own) for own in labels)
    return next(step.key for step in steps if step.id not in taken)
