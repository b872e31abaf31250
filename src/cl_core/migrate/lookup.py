"""What a key of format 2 needs and a record of format 1 does not say. Each answer comes with any doubt that is left."""

import re
from collections.abc import Collection, Sequence
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

from cl_core.bundle import BUNDLE
from cl_core.config.load import load_project
from cl_core.config.parts import id_of
from cl_core.data.models import load_tokenizer
from cl_core.files import digest, read_note
from cl_core.migrate.plugins import upgraded_plugin
from cl_core.store.inputs import KnownInputs
from cl_core.store.steps import AnyStep
from cl_core.store.store import Store

Json = dict[str, Any]
SHAPING_KEYS = ("logit_scale", "logits_scaling", "lm_head_multiplier", "output_multiplier", "dim_model_base")
CAP_KEYS = ("final_logit_softcapping", "logits_soft_cap", "output_logit_soft_cap")


class LegacyLookup:
    def __init__(self, root: Path, planned: Collection[AnyStep] = ()) -> None:
        self.root, self.planned = root, planned
        self._plugin = cache(upgraded_plugin)
        self._digests = cache(self._class_digests)

    def part(self, old: Json, import_paths: Collection[str], is_first: bool) -> tuple[Json, str]:
        path, options = old["class"], old.get("options", {})
        new = {"id": id_of(path), "class": path, "version": old.get("version") or 1, "options": options}
        if not old.get("code"):
            usual = self._defaults.get((path.split(".")[1], id_of(path)), {})
            return new | {"defaults": [x for x in options if x in usual and usual[x] == options[x]], "code": None}, ""
        if not (plugin := self._plugin(path, old["code"], tuple(import_paths))):
            return new | {"defaults": [], "code": old["code"]}, f"{path} {old['code']}"
        return new | {"options": plugin.options(options, is_first), "defaults": [], "code": plugin.code}, ""

    @cached_property
    def _defaults(self) -> dict[tuple[str, str], Json]:
        """A default never changes, so today's are those of format 1."""
        catalog, found = load_project(BUNDLE).catalog, dict[tuple[str, str], Json]()
        for family in ("text", "vision"):
            for part in (x for parts in catalog.parts_of(family).values() for x in parts.values()):
                found.setdefault((family, part.id or id_of(part.class_path)), {}).update(dict(part.options()))
        return found

    def content(self, images: str, classes: Sequence[str]) -> tuple[str | None, str]:
        """Commit b6ab98f keyed a step by a user's whole image set. Now only the classes that it reads count."""
        size, digests = self._digests(images)
        if digests is None:
            return None, images * bool(size)
        return digest([size, {name: digests[name] for name in classes}]), ""

    def _class_digests(self, images: str) -> tuple[int, dict[str, str] | None]:
        """The size is 0 for a shipped set, whose steps need none."""
        record = read_note(self.root / images / "step.json")
        if not (whole := record.get("settings", {}).get("content")):
            return 0, None
        size, names = record["settings"]["size"], record["facts"]["classes"]
        if noted := KnownInputs(Store(self.root)).recall(images):
            return size, noted
        for step in self._planned("prepare_images"):
            chosen = step.chosen if step.content and step.size == size else {}
            found = {name: [image.digest for image in chosen.get(name, ())] for name in names}
            if digest(found) == whole:
                return size, {name: digest({name: own}) for name, own in found.items()}
        return size, None

    def _planned(self, kind: str) -> list[Any]:
        return [step for step in self.planned if step.kind == kind]

    def was_misread(self, backbone: Json, recorded_folder: str | None) -> tuple[bool, str]:
        """Whether the model shapes its logits, or its prompt holds a special token. In doubt, it counts as misread."""
        name, text = backbone["backbone"], backbone["prompt"] + backbone["question"]
        may_be_special = bool(re.search(r"[<\[]", text))
        if name == "scratch" or (re.fullmatch(r"([\w-]+/)?(distil)?gpt2(-\w+)?", name) and not may_be_special):
            return False, ""
        folders = (self._backbones.get(name), recorded_folder)
        if not (folder := next((Path(x) for x in folders if x and Path(x, "config.json").is_file()), None)):
            return True, name
        config = read_note(folder / "config.json")
        config |= config.get("text_config") or {}
        if any(config.get(key) not in (None, 1) for key in SHAPING_KEYS) or any(map(config.get, CAP_KEYS)):
            return True, ""
        return may_be_special and _holds_a_special_token(folder, text), ""

    @cached_property
    def _backbones(self) -> dict[str, str | None]:
        return {step.backbone.backbone: step.context.backbone for step in self._planned("train_task")}


def _holds_a_special_token(folder: Path, text: str) -> bool:
    encode = partial(load_tokenizer(folder).encode, text, add_special_tokens=False)
    return bool(set(encode(split_special_tokens=False)) - set(encode(split_special_tokens=True)))
