"""The part of a config that one study needs, with its files at their places in a pack."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cl_core.config.load import Project
from cl_core.config.parts import MANIFEST
from cl_core.config.schema import with_variables
from cl_core.config.yaml_file import read_document
from cl_core.plan.model import StudyPlan
from cl_core.use.sharing.places import Places

DEFINITIONS = ("tasks", "datasets", "recipes", "methods")
MODELS = ("backbone", "encoder", "sentence_encoder")


@dataclass
class PackedConfig:
    places: Places
    values: dict[str, Any] = field(default_factory=dict)
    code: list[Path] = field(default_factory=list)
    """The plug-ins' folders, and the files of metrics."""
    inputs: list[Path] = field(default_factory=list)
    """The data, models and saved states, which stay out."""

    @classmethod
    def of(cls, project: Project, study: StudyPlan) -> "PackedConfig":
        packed = cls(Places())
        whole = project.config.model_dump(
            include={*DEFINITIONS, "studies", "only", "allow_failed_replay"}, exclude_unset=True
        )
        own = {"run": [study.name], "studies": {study.name: whole.pop("studies")[study.name]}}
        manifests = {folder: read_document(folder / MANIFEST).values for folder in project.plugins}
        words, before = {*_words(own), *(task for run in study.runs for task in run.tasks)}, set[str]()
        while words != before:
            named = {key: {x: own for x, own in whole.get(key, {}).items() if x in words} for key in DEFINITIONS}
            plugins = [x for x, sections in manifests.items() if words & {x.name}.union(*sections.values())]
            before, words = words, words.union(_words([named, [manifests[x] for x in plugins]]))
        packed.code += plugins
        values = {key: x for key, x in (own | whole | named).items() if x}
        packed.values = packed._placed(values | {"plugins": [str(packed.places.of(x)) for x in plugins]})
        return packed

    def _placed(self, value: Any, key: str = "") -> Any:
        if isinstance(value, dict):
            return {name: self._placed(x, name) for name, x in value.items()}
        if isinstance(value, list | tuple):
            return [self._placed(x, key) for x in value]
        if isinstance(value, Path):
            self.inputs.append(value)
            return str(self.places.of(value))
        if key == "metric" and (file := Path(str(value).rpartition(":")[0])).suffix == ".py":
            self.code.append(file.absolute())
            return self.metric(value)
        if key == "lm_eval" and value.endswith((".yaml", ".yml")):
            return self._placed(Path(value).expanduser().absolute())
        if key in MODELS and isinstance(value, str):
            name = with_variables(value).removeprefix("hf:")
            if (folder := Path(name).expanduser()).is_dir():
                return "hf:" * value.startswith("hf:") + self._placed(folder.absolute())
        return value

    def metric(self, name: str) -> str:
        file, _, function = name.rpartition(":")
        return f"{self.places.of(Path(file))}:{function}" if file.endswith(".py") else name


def _words(value: Any) -> Iterator[str]:
    """All that could name a definition, or a package."""
    if isinstance(value, dict | list | tuple):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _words(item)
    elif isinstance(value, str):
        yield from (value, re.split("[.:]", value)[0])
