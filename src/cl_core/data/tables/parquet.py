"""Reads Parquet row by row, with Hugging Face's class numbers turned back into names."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cl_core.errors import UserError


@dataclass(frozen=True)
class Unreadable:
    """A cell whose text is uncertain. It is an error only in a column that is used."""

    reason: str


HIDDEN = Unreadable(
    "holds a hidden label, -1. Score on a split that has labels, as with `hub: {id: ..., test: validation}`"
)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import pyarrow
    import pyarrow.parquet

    try:
        with path.open("rb") as file:
            yield pyarrow.parquet.ParquetFile(file)
    except (pyarrow.ArrowException, OSError) as error:
        raise UserError(f"{path}: this is not a whole Parquet file ({error}). Write it again.") from None


def parquet_columns(path: Path) -> list[str]:
    with _opened(path) as file:
        return list(file.schema_arrow.names)


def flat_columns(path: Path) -> list[str]:
    """Those without lists or files, which are cheap to read."""
    from pyarrow import types

    with _opened(path) as file:
        kinds = (types.is_nested, types.is_binary, types.is_large_binary)
        return [x.name for x in file.schema_arrow if not any(is_kind(x.type) for is_kind in kinds)]


def parquet_rows(path: Path, columns: list[str]) -> Iterator[dict[str, Any]]:
    with _opened(path) as file:
        metadata = json.loads((file.schema_arrow.metadata or {}).get(b"huggingface", b"{}"))
        features = metadata.get("info", {}).get("features", {})
        labelled = [x for x in columns if isinstance(features.get(x), dict) and "names" in features[x]]
        names = {column: dict(enumerate(features[column]["names"])) for column in labelled}
        for batch in file.iter_batches(batch_size=256, columns=columns):
            for row in batch.to_pylist():
                yield row | {column: (names[column] | {-1: HIDDEN}).get(row[column]) for column in labelled}
