"""A step is named by what it computes."""

from collections.abc import Mapping
from dataclasses import asdict, is_dataclass
from typing import Any

from cl_core.config.base import Model, Settings
from cl_core.config.parts import PartSetting
from cl_core.files import digest


def key_hash(kind: str, version: int, settings: Mapping[str, Any], parents: Mapping[str, str]) -> str:
    keyed = {name: _with_integers(_keyed(value)) for name, value in settings.items()}
    return digest([kind, version, keyed, parents])[:16]


def as_json(value: Any) -> Any:
    if isinstance(value, Model):
        return value.model_dump(mode="json", by_alias=True)
    return asdict(value) if is_dataclass(value) and not isinstance(value, type) else value


def _keyed(value: Any) -> Any:
    if isinstance(value, PartSetting):
        return value.keyed()
    return value.in_effect(exclude_defaults=True) if isinstance(value, Settings) else as_json(value)


def _with_integers(value: Any) -> Any:
    """So that 2 and 2.0 give one key."""
    if isinstance(value, dict):
        return {name: _with_integers(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_with_integers, value))
    return int(value) if isinstance(value, float) and value.is_integer() else value
