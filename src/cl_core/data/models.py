"""Where a pretrained model lies, and what tells it from any other."""

from functools import cache
from pathlib import Path
from typing import Any

from cl_core.errors import UserError
from cl_core.files import digest, file_digest, read_json, signature

REVISION_FILE = "cl-core-revision.json"
MODEL_CARD = "README.md"
KEYED_SUFFIXES = (".json", ".txt", ".model", ".safetensors")
BY_CONTENT = "sha256:"
"""Starts the name under which a model in the user's own folder enters keys."""


def hub_folder(data_folder: Path, name: str, revision: str) -> Path:
    return data_folder / "models" / (name if revision == "main" else f"{name}@{revision}").replace("/", "--")


def downloaded_revision(folder: Path) -> dict[str, str] | None:
    """The id and commit of a model that `download_backbone` fetched."""
    return read_json(folder / REVISION_FILE) if (folder / REVISION_FILE).exists() else None


def folder_digest(folder: Path) -> str:
    """A model in the user's own folder enters keys by its content."""
    if not (folder / "config.json").is_file() or not any(folder.glob("*.safetensors")):
        raise UserError(f"{folder} lacks config.json or safetensors weights. Write it with `save_pretrained`.")
    files = [file for file in folder.iterdir() if file.suffix in KEYED_SUFFIXES]
    return digest({file.name: _digest_of(file, signature(file)) for file in files})


@cache
def _digest_of(file: Path, signature: object) -> str:
    return file_digest(file)


def check_unchanged(folder: str | None, keyed_name: str) -> None:
    if folder and keyed_name.startswith(BY_CONTENT) and keyed_name != BY_CONTENT + folder_digest(Path(folder)):
        raise UserError(f"the model in {folder} has changed since this run was planned. Run the command again.")


def load_tokenizer(folder: Path) -> Any:
    from transformers import AutoTokenizer

    try:
        tokenizer = AutoTokenizer.from_pretrained(folder, local_files_only=True, trust_remote_code=False)
        is_empty = not tokenizer.decode(tokenizer.encode(" the", add_special_tokens=False)).strip()
    except Exception as error:  # tokenizers raises bare Exceptions.
        raise UserError(f"the tokenizer in {folder} does not load ({error!s:.200}). Save it again.") from None
    if is_empty:
        raise UserError(f"{folder} has no tokenizer. Save it there too, with the tokenizer's `save_pretrained`.")
    return tokenizer
