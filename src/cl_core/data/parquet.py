"""Reads Parquet row by row, with Hugging Face's class numbers turned back into names."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cl_core.errors import UserError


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


def parquet_rows(path: Path, columns: list[str]) -> Iterator[dict[str, Any]]:
    with _opened(path) as file:
        metadata = json.loads((file.schema_arrow.metadata or {}).get(b"huggingface", b"{}"))
        features = metadata.get("info", {}).get("features", {})
        labelled = [x for x in columns if isinstance(features.get(x), dict) and "names" in features[x]]
        names = {column: dict(enumerate(features[column]["names"])) for column in labelled}
        for batch in file.iter_batches(batch_size=256, columns=columns):
            for row in batch.to_pylist():
                # The Hub marks a hidden test label as -1.
                yield row | {column: names[column].get(row[column]) for column in labelled}
