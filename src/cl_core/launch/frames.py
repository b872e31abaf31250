"""Lets a config that is given in Python hold DataFrames, Series and arrays."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cl_core.errors import ConfigError, KeyPath
from cl_core.files import digest

TABLE_KEYS = ("train", "valid", "test", "path")


def as_json(value: Any, folder: Path, path: KeyPath = ()) -> Any:
    """Each table is written into `folder`, and its path takes its place."""
    if isinstance(value, Mapping):
        own = {str(key): as_json(x, folder, (*path, str(key))) for key, x in value.items()}
        is_listed = len(path) == 2 and path[0] == "datasets" and str(folder) in str(own)
        return {"folder": str(Path.cwd())} | own if is_listed else own
    is_table = len(path) > 2 and path[0] in ("tasks", "datasets") and (path[2] in TABLE_KEYS or len(path) == 4)
    if hasattr(value, "to_json") and is_table:
        return str(_written(value, folder, path))
    if hasattr(value, "columns"):
        raise ConfigError(path, "a DataFrame can stand only for a table's path. Give a list, or one of its columns.")
    value = value.tolist() if hasattr(value, "tolist") else value
    return [as_json(x, folder, (*path, at)) for at, x in enumerate(value)] if isinstance(value, list | tuple) else value


def _written(table: Any, folder: Path, path: KeyPath) -> Path:
    frame = table if table.ndim == 2 else table.to_frame()
    frame = frame.reset_index([x for x in frame.index.names if x is not None and x not in frame.columns])
    if repeated := list(frame.columns[frame.columns.duplicated()]):
        raise ConfigError(path, f"two columns of this DataFrame are called {repeated[0]!r}. Rename one.")
    # pandas turns a column of whole numbers into floats as soon as one is missing.
    gapped = [name for name in frame.select_dtypes("float") if frame[name].hasnans]
    frame[gapped] = frame[gapped].convert_dtypes()
    file = folder / digest(path)[:8] / f"DataFrame for {path[2]}.json"
    file.parent.mkdir(parents=True)
    frame.to_json(file, orient="records", date_format="iso", double_precision=15, default_handler=str)
    return file
