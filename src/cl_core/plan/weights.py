"""Plans where pretrained weights come from."""

import re
from functools import cache
from pathlib import Path

from cl_core.errors import UserError
from cl_core.plan.model import Plan
from cl_core.runtime.files import digest, file_digest
from cl_core.runtime.steps import Step, make_step

HUB_ID = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")


def hub_model(plan: Plan, name: str, revision: str) -> Step:
    if not HUB_ID.fullmatch(name):
        raise UserError(f"{name!r} is neither a folder nor a Hugging Face id such as openai-community/gpt2.")
    folder = (name if revision == "main" else f"{name}@{revision}").replace("/", "--")
    context = {"target": str(plan.config.data_folder / "models" / folder)}
    return plan.add(make_step("download_backbone", name, context=context, backbone=name, revision=revision))


@cache
def folder_digest(folder: Path) -> str:
    """A model in the user's own folder enters keys by its content."""
    if not (folder / "config.json").is_file() or not any(folder.glob("*.safetensors")):
        raise UserError(f"{folder} lacks config.json or safetensors weights. Write it with `save_pretrained`.")
    files = [file for file in folder.iterdir() if file.suffix in (".json", ".txt", ".model", ".safetensors")]
    return digest({file.name: file_digest(file) for file in files})
