"""A step is named by what it computes. This module has that rule, and the kinds of step."""

import importlib
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from cl_core.config.base import Settings
from cl_core.runtime.files import digest


@dataclass(frozen=True)
class Kind:
    function: str
    version: int = 1
    """Raise it when a fix changes the step's numbers."""
    uses_torch: bool = True
    trains: bool = False
    """It takes long. The others get a quarter of its time, and go first, which frees checkpoints sooner."""


KINDS = {
    "download_file": Kind("cl_core.runtime.downloads.download_file", uses_torch=False),
    "download_backbone": Kind("cl_core.runtime.downloads.download_backbone", uses_torch=False),
    "prepare_text": Kind("cl_core.text.data.prepare.prepare_text", uses_torch=False),
    "generate_replay": Kind("cl_core.text.replay.generate_replay"),
    "train_task": Kind("cl_core.text.train.train_task", trains=True),
    "update_prototypes": Kind("cl_core.text.prototypes.update_prototypes"),
    "evaluate_text": Kind("cl_core.text.evaluate.evaluate_text"),
    "prepare_images": Kind("cl_core.vision.data.prepare.prepare_images", uses_torch=False),
    "train_encoder": Kind("cl_core.vision.train.train_encoder", trains=True),
    "train_decoder": Kind("cl_core.vision.decoder.train_decoder", trains=True),
    "train_generator": Kind("cl_core.vision.generator.train_generator", trains=True),
    "reencode_prototypes": Kind("cl_core.vision.prototypes.reencode_prototypes"),
    "sample_features": Kind("cl_core.vision.features.sample_features"),
    "fit_classifier": Kind("cl_core.vision.evaluate.fit_classifier"),
    "evaluate_vision": Kind("cl_core.vision.evaluate.evaluate_vision"),
}


@dataclass(frozen=True)
class Step:
    kind: str
    key: str
    settings: dict[str, Any]
    parents: dict[str, str]
    """The ids of the steps that it reads, by role."""
    context: dict[str, Any] = field(default_factory=dict)
    """What the job needs that cannot change its result, such as paths and resources. It stays out of the key."""

    @property
    def id(self) -> str:
        return f"{self.kind}/{self.key}"


def make_step(
    kind: str,
    label: str,
    *groups: Settings,
    parents: Mapping[str, Step | None] | None = None,
    context: dict[str, Any] | None = None,
    **values: Any,
) -> Step:
    """`label` starts the key, so it must follow from the other arguments."""
    parent_ids = {role: parent.id for role, parent in (parents or {}).items() if parent}
    named = values | {settings.group: settings for settings in groups}
    keyed = {name: item.keyed() if isinstance(item, Settings) else item for name, item in named.items()}
    whole = {name: item.model_dump(mode="json") if isinstance(item, Settings) else item for name, item in named.items()}
    slug = re.sub(r"[^a-z0-9_]+", "-", label.lower()).strip("-")[:60] or "step"
    key = f"{slug}-{digest([kind, KINDS[kind].version, keyed, parent_ids])[:16]}"
    return Step(kind, key, whole, parent_ids, context or {})


def make_importable(*folders: str) -> None:
    sys.path += [folder for folder in folders if folder not in sys.path]
    importlib.invalidate_caches()


def import_object(dotted: str) -> Any:
    module, _, name = dotted.rpartition(".")
    return getattr(importlib.import_module(module), name)


def build_part(setting: Mapping[str, Any], *arguments: Any) -> Any:
    """Build a method's part. Its own settings become keyword arguments."""
    return import_object(setting["class"])(*arguments, **setting["options"])
