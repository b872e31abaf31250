"""How a part of a method enters a step."""

import inspect
from functools import cache
from typing import Any

import yaml
from pydantic import Field

from cl_core.bundle import BUNDLE
from cl_core.config.base import Model
from cl_core.config.code import import_object, package_fingerprint

MANIFEST = "methods.yaml"
"""What makes a package a plug-in."""


class PartSetting(Model):
    id: str
    class_path: str = Field(alias="class")
    """Where the class lay when the step was planned. It is in no key."""
    version: int = 1
    options: dict[str, Any] = {}
    """The constructor's keyword arguments."""
    defaults: list[str] = []
    """The options of a shipped part that are at their defaults."""
    unread: dict[str, Any] = {}
    """The defaults of a plug-in's options that only later steps read. They are in no key."""
    code: str | None = None
    """For a plug-in, the fingerprint of its code."""

    @property
    def is_edited(self) -> bool:
        """A plug-in's code is no longer what its key says."""
        return bool(self.code) and self.code != package_fingerprint(self.class_path.rpartition(".")[0])

    @property
    def is_shipped(self) -> bool:
        return self.class_path.startswith("cl_core.") and self.where() in _shipped().values()

    def in_effect(self, exclude_defaults: bool = False) -> dict[str, Any]:
        return {name: x for name, x in self.options.items() if not exclude_defaults or name not in self.defaults}

    def keyed(self) -> dict[str, Any]:
        return self.model_dump(include={"id", "version", "code"}, exclude_none=True) | {"options": self.in_effect(True)}

    def where(self) -> str:
        return self.class_path if self.code else _shipped().get((_family(self.class_path), self.id), self.class_path)

    def build(self, *arguments: Any) -> Any:
        kind = import_object(self.where())
        needed = {name for name, x in inspect.signature(kind).parameters.items() if x.default is x.empty}
        return kind(*arguments, **{name: x for name, x in self.unread.items() if name in needed} | self.options)


def id_of(class_path: str) -> str:
    return class_path.rpartition(".")[2]


def _family(class_path: str) -> str:
    return class_path.split(".")[1]


@cache
def _shipped() -> dict[tuple[str, str], str]:
    """Where each shipped class lies today, so that a finished step can be built after its module has moved."""
    sections = yaml.load((BUNDLE / "config" / "methods.yaml").read_bytes(), yaml.CSafeLoader)["methods"].values()
    parts = (x for entries in sections for entry in entries.values() if "class" in (x := entry.get("part", entry)))
    return {(_family(x["class"]), x.get("id") or id_of(x["class"])): x["class"] for x in parts}
