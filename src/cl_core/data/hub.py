"""Copies a Hugging Face data set into the data folder as Parquet, once. From then on it is a user's file."""

import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from cl_core.config.schema import HubData, Split
from cl_core.data.own_splits import by_split, scoring_validation, split_of
from cl_core.errors import UserError, unknown
from cl_core.files import digest

HUB_ADVICE = (
    "If it is gated or private, accept its terms on that page and set HF_TOKEN. Offline, set HF_HUB_OFFLINE=1 "
    "to take it from the Hugging Face cache."
)
_staging: ContextVar[Path | None] = ContextVar("staging", default=None)


@contextmanager
def downloading_into(folder: Path | None) -> Iterator[None]:
    """For a dry run, which must leave the data folder alone."""
    token = _staging.set(folder)
    try:
        yield
    finally:
        _staging.reset(token)


def hub_files(source: HubData, data_folder: Path) -> dict[Split, Path]:
    """The planner needs the columns and classes, so this runs while planning and not as a rule."""
    name = re.sub(r"[^\w.-]+", "--", source.id).lstrip(".-")[-80:]
    folder = data_folder / "hub" / f"{name}-{digest([source.id, source.subset, source.revision])[:8]}"
    if not folder.exists() and (elsewhere := _staging.get()):
        folder = elsewhere / folder.name
    if not folder.exists():
        _download(source, folder)
    present = {file.stem: file for file in folder.glob("*.parquet")}
    for given in (source.train, source.valid, source.test):
        if given is not None and given not in present:
            raise UserError(f"{source.id}: {unknown('split', given, present)}")
    keys: dict[Split, str | None] = {"train": source.train, "validation": source.valid, "test": source.test}
    named = {split: name for split, name in keys.items() if name}
    # With the training split, since `by_split` is strict only where there is one.
    unclaimed = [x for x in present.keys() - named.values() if split_of(x) not in named]
    found = by_split([*unclaimed, "train"], source.id)
    return {split: present[name] for split, name in (scoring_validation(found, named) | named).items()}


def _download(source: HubData, folder: Path) -> None:
    import datasets
    from datasets.table import embed_table_storage

    print(f"Downloading the data set {source.id}", file=sys.stderr)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as temporary:
        draft = Path(temporary) / "splits"
        draft.mkdir()
        try:
            cache = None if datasets.config.HF_HUB_OFFLINE else str(Path(temporary) / "cache")
            splits = datasets.load_dataset(source.id, source.subset, revision=source.revision, cache_dir=cache)
        except Exception as error:  # The library raises the errors of several HTTP clients, and its own.
            raise UserError(
                f"could not load https://huggingface.co/datasets/{source.id} ({type(error).__name__}: {error!s:.300}). "
                f"Check the id. {HUB_ADVICE} Or put its splits in {folder} as train.parquet and test.parquet."
            ) from None
        for name, split in splits.items():
            # An image column may only point to files in the cache, which is about to go.
            whole = split.with_format("arrow").map(embed_table_storage, batched=True)
            whole.to_parquet(draft / f"{name}.parquet")
        draft.rename(folder)
