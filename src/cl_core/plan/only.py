"""Narrows the studies that run to the methods, orders and seeds under `only`."""

from collections.abc import Collection, Iterable
from typing import TypeVar

from cl_core.config.schema import Config, Only, Study
from cl_core.errors import ConfigError, unknown

T = TypeVar("T")
KEYS = ("methods", "orders", "seeds")


def kept(items: Iterable[T], wanted: Collection[T] | None) -> list[T]:
    return [item for item in items if wanted is None or item in wanted]


def studies_left(config: Config) -> list[str]:
    """Those of `run` that keep at least one run."""
    studies = {name: config.studies[name] for name in config.run}
    for key in KEYS:
        known = {str(item) for study in studies.values() for item in getattr(study, key)}
        # A continued study takes its seed from its saved state, which is not read yet.
        is_open = key == "seeds" and any(map(_has_saved_seed, studies.values()))
        for index, item in enumerate(getattr(config.only, key) or ()):
            if str(item) not in known and not is_open:
                problem = (
                    f"{unknown(key.removesuffix('s'), str(item), known)} `only` chooses among the studies that `run` "
                    "lists."
                )
                raise ConfigError(("only", key, index), problem)
    left = [name for name, study in studies.items() if has_runs(study, config.only)]
    if not left:
        raise ConfigError(("only",), "no study in `run` has this combination. Widen it, or change `run`.")
    return left


def has_runs(study: Study, only: Only) -> bool:
    keys = KEYS[:-1] if _has_saved_seed(study) else KEYS
    return all(kept(getattr(study, key), getattr(only, key)) for key in keys)


def narrowed(study: Study, only: Only) -> Study:
    """Its `methods` stay, since messages point into that list."""
    orders = {name: study.orders[name] for name in kept(study.orders, only.orders)}
    return study.model_copy(update={"orders": orders, "seeds": kept(study.seeds, only.seeds)})


def narrowing(study: Study, only: Only) -> str:
    """For the notes of its tables, so that a part is never taken for the whole."""
    parts = [
        f"{len(left)} of {len(getattr(study, key))} {key}"
        for key in KEYS
        if len(left := kept(getattr(study, key), getattr(only, key))) < len(getattr(study, key))
    ]
    return f"These results cover only a part of the study: {', '.join(parts)}." if parts else ""


def _has_saved_seed(study: Study) -> bool:
    return bool(study.continue_from) and "seeds" not in study.model_fields_set
