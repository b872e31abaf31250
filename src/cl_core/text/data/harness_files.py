"""The files behind a user's task for lm-evaluation-harness."""

from collections.abc import Iterator
from glob import glob
from pathlib import Path
from typing import Any

import yaml

from cl_core.errors import UserError
from cl_core.files import digest, file_digest


def content_of(file: Path) -> str:
    """Of a task's YAML file and of the code and local data that it names, wherever those lie."""
    try:
        config = yaml.load(file.read_bytes(), yaml.BaseLoader)
    except (OSError, yaml.YAMLError) as error:
        raise UserError(f"cannot read {file}: {error}. Check `lm_eval`.") from None
    if not isinstance(config, dict):
        raise UserError(f"{file} defines no task. Write it as the harness's guide to new tasks says.")
    included = [content_of(file.parent / name) for name in _texts(config.pop("include", []))]
    code = [
        file.parent / f"{text.rpartition('.')[0]}.py"
        for text in _texts(config)
        if text.replace(".", "_").isidentifier()
    ]
    options = config.get("dataset_kwargs") or {}
    if "data_files" in options:
        options["data_files"] = _by_content(options["data_files"], file)
    for holder, key in ((config, "dataset_path"), (options, "data_dir")):
        if holder.get(key) and (folder := Path(holder[key])).is_dir():
            holder[key] = [file_digest(x) for x in sorted(folder.rglob("*")) if x.is_file()]
    return digest([config, included, [file_digest(x) for x in code if x.is_file()]])


def _by_content(files: Any, task: Path) -> Any:
    if isinstance(files, dict | list):
        items = files.items() if isinstance(files, dict) else enumerate(files)
        return {str(key): _by_content(own, task) for key, own in items}
    found = [Path(files)] if Path(files).is_file() else list(map(Path, sorted(glob(files, recursive=True))))  # noqa: PTH207
    # Other relative names may be those of a data set's files on the Hub.
    if not found and Path(files).is_absolute():
        raise UserError(f"{task} names the data file {files}, which does not exist. Correct that.")
    return [file_digest(x) for x in found if x.is_file()] or files


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    else:
        yield from (text for item in (value.values() if isinstance(value, dict) else value) for text in _texts(item))
