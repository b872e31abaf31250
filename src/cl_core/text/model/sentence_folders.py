"""What a sentence-transformers folder says of its embeddings. Planning reads it here, without importing torch."""

import re
from pathlib import Path
from typing import Any

from cl_core.config.base import Model
from cl_core.config.text import Embedding
from cl_core.data.models import KEYED_SUFFIXES, MODEL_CARD
from cl_core.errors import UserError
from cl_core.files import digest, file_digest, read_json, read_note

MODULES = "modules.json"


class SentenceModel(Model):
    """How sentence-transformers is to run an encoder. Null takes what its folder says."""

    tokens: int | None = None
    prompt: str | None = None
    modules: str | None = None
    """For a user's own folder, the digest of its subfolders."""

    def prompt_in(self, folder: Path) -> str:
        about = read_note(folder / "config_sentence_transformers.json")
        usual = (about.get("prompts") or {}).get(about.get("default_prompt_name")) or ""
        return usual if self.prompt is None else self.prompt

    def unused_prefix(self, folder: Path) -> str | None:
        """E5 and its kin name their prompt only in their model card, which the library does not read."""
        if self.prompt is not None or self.prompt_in(folder) or not (card := folder / MODEL_CARD).is_file():
            return None
        found = re.search(rb"[\"'`](query: )[\"'`]", card.read_bytes())
        return found[1].decode() if found else None

    def tokens_in(self, folder: Path, usual: int) -> int:
        """`usual` serves a folder that sentence-transformers did not write."""
        positions = read_note(folder / "config.json").get("max_position_embeddings") or 10**9
        if self.tokens or not has_modules(folder):
            # RoBERTa and MPNet count their positions from 2.
            return int(min(self.tokens or usual, positions - 2))
        of_tokenizer = read_note(folder / "tokenizer_config.json").get("model_max_length") or positions
        own = read_note(folder / "sentence_bert_config.json").get("max_seq_length")
        return int(own or min(of_tokenizer, positions))

    def check(self, folder: Path) -> None:
        for kind, place in _modules(folder):
            if kind != "Normalize" and not any(place.glob("*.json")):
                raise UserError(
                    f"{folder} lacks {place.name}, which holds its {kind} module. If cl-core downloaded it, delete "
                    "the folder, and it is downloaded whole. Otherwise copy the model with its subfolders."
                )
            if any(place.glob("*.bin")) and not any(place.glob("*.safetensors")):
                raise UserError(f"{place} has no safetensors weights. Save the model again with `save_pretrained`.")
        if self.modules and self.modules != _modules_digest(folder):
            raise UserError(
                f"the subfolders of {folder} have changed since this run was planned. Restore the old ones."
            )


def sentence_model(settings: Embedding, sets_tokens: bool, own_folder: Path | None) -> SentenceModel | None:
    """None where the mean of the last states is known to give the same, so that such a step needs no further key."""
    model = SentenceModel(tokens=settings.sentence_tokens if sets_tokens else None, prompt=settings.sentence_prompt)
    if not own_folder:
        return model if settings.sentence_prompt or settings.sentence_encoder != Embedding().sentence_encoder else None
    model.check(own_folder)
    usual = settings.sentence_tokens
    reads_as_much = model.tokens_in(own_folder, usual) == SentenceModel(tokens=usual).tokens_in(own_folder, usual)
    if _takes_the_mean(own_folder) and reads_as_much and not model.prompt_in(own_folder):
        return None
    return model.model_copy(update={"modules": _modules_digest(own_folder)})


def has_modules(folder: Path) -> bool:
    return (folder / MODULES).is_file()


def module_folders(folder: Path) -> set[Path]:
    """The subfolders that belong to the model."""
    return {folder / place.relative_to(folder).parts[0] for _, place in _modules(folder) if place != folder}


def _modules(folder: Path) -> list[tuple[str, Path]]:
    """The class and the folder of each."""
    try:
        listed: list[Any] = read_json(folder / MODULES) if has_modules(folder) else []
        modules = [(str(x["type"]), folder / x["path"]) for x in listed]
    except (ValueError, KeyError, TypeError):
        raise UserError(f"{folder / MODULES} is damaged. Save the model again with `save_pretrained`.") from None
    for kind, place in modules:
        if not kind.startswith("sentence_transformers."):
            raise UserError(f"{folder / MODULES} names {kind!r}, whose code is not run. Choose another model.")
        if not place.is_relative_to(folder) or ".." in place.relative_to(folder).parts:
            raise UserError(f"{folder / MODULES} names {place}, which is outside its folder. Choose another model.")
    return [(kind.rpartition(".")[2], place) for kind, place in modules]


def _modules_digest(folder: Path) -> str:
    subfolders = (place for _, place in _modules(folder) if place != folder)
    files = (x for place in subfolders for x in place.rglob("*") if x.suffix in KEYED_SUFFIXES)
    return digest({file.relative_to(folder).as_posix(): file_digest(file) for file in files})


def _takes_the_mean(folder: Path) -> bool:
    if not (modules := _modules(folder)):
        return True
    if [kind for kind, _ in modules] not in (["Transformer", "Pooling"], ["Transformer", "Pooling", "Normalize"]):
        return False
    pooling = read_note(modules[1][1] / "config.json")
    flags = [name for name, is_on in pooling.items() if name.startswith("pooling_mode_") and is_on]
    body = read_note(folder / "sentence_bert_config.json")
    about = read_note(folder / "config_sentence_transformers.json")
    is_usual = not (body.get("do_lower_case") or body.get("processing_kwargs") or about.get("truncate_dim"))
    return is_usual and pooling.get("pooling_mode", flags) in ("mean", ["mean"], ["pooling_mode_mean_tokens"])
