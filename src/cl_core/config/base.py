"""What all config models share: strictness, readable errors, and how settings enter a step's key."""

from functools import cache
from typing import Annotated, Any, ClassVar, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, TypeAdapter, ValidationError, model_validator
from pydantic.fields import FieldInfo

from cl_core.errors import ConfigError, KeyPath, unknown

T = TypeVar("T")


class Model(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, value: Any) -> Any:
        if isinstance(value, dict):
            names = [info.alias or name for name, info in cls.model_fields.items()]
            for key in value:
                if key not in names:
                    raise _UnknownKey(key, names)
        return value


class _UnknownKey(ValueError):
    def __init__(self, key: str, names: list[str]) -> None:
        super().__init__(unknown("key", key, names))
        self.key = key


class Settings(Model):
    """Settings that are read together. A step is handed only the groups in its key, so it cannot read others.

    A value at its default stays out of the key, so a default never changes. A better value goes into a recipe.
    """

    group: ClassVar[str]

    @classmethod
    def settable(cls) -> dict[str, FieldInfo]:
        return dict(cls.model_fields)

    def without_effect(self) -> set[str]:
        """The settings that its values turn off."""
        return set()

    def in_effect(self, exclude_defaults: bool = False) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=exclude_defaults)


def _check_name(name: str) -> str:
    # Names become folders, Snakemake wildcards and spreadsheet cells.
    usable = name.isprintable() and name == name.strip() and 0 < len(name.encode()) <= 100
    if not usable or set(name) & set("/\\{}") or name[0] in ".=+-@":
        raise ValueError(
            f"{name!r} cannot be a name. Use 1 to 100 characters without / \\ {{ }}, and start with none of . = + - @"
        )
    return name


def _check_distinct(items: list[T]) -> list[T]:
    seen = set()
    for item in items:
        if item in seen:
            raise ValueError(f"{item!r} is listed twice. Remove one.")
        seen.add(item)
    return items


Name = Annotated[str, AfterValidator(_check_name)]
Distinct = Annotated[list[T], AfterValidator(_check_distinct)]
Share = Annotated[float, Field(ge=0, le=1)]
Precision = Literal["fp32", "bf16"]
InversionPrecision = Literal["fp32", "bf16", "encoder"]
PeftLayers = Literal["all", "query_value"] | Annotated[Distinct[str], Field(min_length=1)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]

_adapter = cache(TypeAdapter)


def validate(kind: Any, value: Any, path: KeyPath) -> Any:
    """Convert `value` to `kind`, or raise a ConfigError at the key below `path` that is at fault."""
    try:
        return _adapter(kind).validate_python(value)
    except ValidationError as error:
        first = error.errors()[0]
        cause = first.get("ctx", {}).get("error")
        location = _existing_part(value, first["loc"])
        if isinstance(cause, _UnknownKey):
            raise ConfigError((*path, *location, cause.key), str(cause)) from None
        if first["type"] == "missing":
            raise ConfigError((*path, *location), f"the key {first['loc'][-1]!r} is missing. Add it.") from None
        problem = str(cause) if isinstance(cause, ValueError) else f"{first['msg']}, but is {first['input']!r:.80}."
        raise ConfigError((*path, *location), problem) from None


def _existing_part(value: Any, location: KeyPath) -> KeyPath:
    """Pydantic's locations also name union members. Keep only the keys that the user wrote."""
    kept = []
    for part in location:
        if (isinstance(value, dict) and part in value) or (isinstance(value, list) and isinstance(part, int)):
            kept.append(part)
            value = value[part]  # type: ignore[index]
    return tuple(kept)


class Resources(Settings):
    """Settings that say how a job is run. They are not part of any key, so changing one recomputes nothing. Give them
    wherever you can give other settings."""

    group = "resources"

    threads: Annotated[int, Field(ge=1)] = 1
    """The number of CPU threads for each of a job's devices. Changing it can change the last digits of a score."""
    mem_mb: Annotated[int, Field(ge=1)] = 4000
    """The main memory that a job requests for each of its devices, in MB. Each retry requests 50% more."""
    runtime: Annotated[int, Field(ge=1)] = 60
    """The time that a training job requests from [a cluster](../how-to/slurm.md), in minutes. A retry resumes from
    saved progress, and requests the same time again. Other jobs request a quarter of it at first, and more on each
    retry."""
    jobs_per_gpu: Annotated[int, Field(ge=1)] = 1
    """The number of such jobs that may share one GPU."""
    devices_per_job: Annotated[int, Field(ge=1)] = 1
    """The number of GPUs in one machine that [share each batch](../how-to/several-gpus.md) of a job. Without a GPU,
    they are CPU processes. The number affects results only through rounding and dropout masks."""
    sharded: bool = False
    """Text only. Each of a job's devices holds only a part of the weights, the gradients and the optimiser's state, so
    that a model can be larger than one GPU."""
    gpu_memory_gb: Annotated[float, Field(gt=0)] | None = None
    """The memory of one GPU, in GB. Planning stops if a model cannot fit into it. If it is null and the jobs run on the
    local machine, cl-core asks the GPUs."""
    save_every_seconds: Annotated[float, Field(ge=0)] = 600
    """The interval at which a training job saves its progress. A job also saves when it receives SIGTERM."""
    activation_checkpointing: bool = False
    """Text only. Recompute each block's activations in the backward pass instead of keeping them. This saves memory and
    changes no result. Such a job does not use CUDA graphs."""
    step_mode: Literal["auto", "eager", "recorded"] = "auto"
    """Whether updates run as [CUDA graphs](../explanation/gpus.md). `recorded` uses CUDA graphs on a GPU, and emulates
    them on a CPU. `eager` runs the Python code for every update. `auto` means `recorded` on a GPU and `eager` on a CPU.
    A job on several devices is always eager."""
    checked_replays: Literal["some", "all"] = "some"
    """cl-core checks a CUDA graph by also running the same update eagerly and comparing the results. This says whether
    it checks `some` updates or `all`. Checking all is slower than using no CUDA graphs."""
    compilation: Literal["auto", "always", "never"] = "auto"
    """Whether updates that run as CUDA graphs are also compiled with `torch.compile`: `always`, `never` or `auto`.
    `auto` compiles only shipped methods, and only if training is long enough to repay the time that compiling takes."""
