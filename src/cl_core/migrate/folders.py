"""Saved states and run folders. They are never rewritten: their ids are looked up in the store."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from cl_core.errors import UserError
from cl_core.migrate.lookup import Json, LegacyLookup
from cl_core.migrate.records import Conversion, upgraded, upgraded_settings
from cl_core.migrate.stores import ConvertedStore, raw_records
from cl_core.store.records import FORMAT, OF_THIS_MACHINE
from cl_core.store.saved import STEPS, SavedRun, SavedState, checked_state
from cl_core.store.steps import kind_of
from cl_core.store.store import Store


def open_state(folder: Path, store: Store | None = None) -> SavedState:
    """A step takes the id that `store` has for it. Without one it keeps its own, since it lacks its ancestors."""
    content = checked_state(folder)
    try:
        saved = _converted_state(folder.absolute(), content, store)
        saved.check()
    except (ValueError, KeyError, TypeError, AttributeError):
        raise UserError(
            f"{folder} is not a valid saved state: it holds values that no run has. Save the run again."
        ) from None
    return saved


def _converted_state(folder: Path, content: Json, store: Store | None) -> SavedState:
    root = folder / STEPS
    ids, lookup, records = store.former_ids if isinstance(store, ConvertedStore) else {}, LegacyLookup(root), {}
    for name, old in raw_records(root).items():
        new = upgraded(old, {role: ids.get(x, x) for role, x in old["parents"].items()}, lookup)[0]
        if name in ids:
            new |= {"key": ids[name].partition("/")[2], "made_as": old.get("made_as", name)}
        records[name] = {key: x for key, x in new.items() if key not in OF_THIS_MACHINE}
    content |= {
        x: ids.get(content[x], content[x]) for x in ("model", "prototypes", "classifier", "evaluation") if x in content
    }
    content["settings"].pop("published", None)
    return SavedState(folder, SavedRun.model_validate(content), ConvertedStore(root, Conversion({}, records), lookup))


def current_view(view: Json, store: ConvertedStore) -> Json:
    """A run.json, with the ids that its steps have now."""
    ids = dict(store.former_ids)
    if view["format"] == FORMAT and ids.keys().isdisjoint(view["steps"]):
        return view
    new = view | {"steps": {ids.get(step, step): shown for step, shown in view["steps"].items()}}
    if "history" in view:
        new["steps_to_go_on"] = [_planned_step(x, view["format"], ids, store.lookup) for x in view["steps_to_go_on"]]
        new["prototypes"] = ids.get(view["prototypes"], view["prototypes"])
        new.setdefault("can_go_on", not view["needs_old_data"])
    return new


def _planned_step(old: Json, its_format: int, ids: dict[str, str], lookup: LegacyLookup) -> Json:
    """A step that no score needed, and that may not have been made. `ids` gains it."""
    name, values = old["id"].partition("/")[0], {key: x for key, x in old["values"].items() if x is not None}
    values = values if its_format == FORMAT else upgraded_settings(name, values, lookup)[0]
    step = TypeAdapter(kind_of(name)).validate_python(values | {"parents": _renamed(values["parents"], ids)})
    ids[old["id"]] = step.id
    return step.to_json()


def _renamed(value: Any, ids: Mapping[str, str]) -> Any:
    return {key: _renamed(x, ids) for key, x in value.items()} if isinstance(value, dict) else ids.get(value, value)
