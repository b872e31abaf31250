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
    """How a job runs. None of these enters a key."""

    group = "resources"

    threads: Annotated[int, Field(ge=1)] = 1
    """CPU threads for each of a job's devices. Another count can change the last digits of a score."""
    mem_mb: Annotated[int, Field(ge=1)] = 4000
    """Host memory for each of a job's devices, in MB. Each retry asks for half as much again."""
    runtime: Annotated[int, Field(ge=1)] = 60
    """Time per training job, in minutes. A retry resumes, and asks for the same. Other steps ask for a quarter."""
    jobs_per_gpu: Annotated[int, Field(ge=1)] = 1
    """How many of these jobs may share one card."""
    devices_per_job: Annotated[int, Field(ge=1)] = 1
    """How many GPUs of one machine share each batch of a job. Without a GPU, they are CPU processes. The number
    changes results only by rounding and by the masks of dropout."""
    sharded: bool = False
    """Text: each of those devices holds only its part of the model, of the gradients and of the optimiser's state."""
    gpu_memory_gb: Annotated[float, Field(gt=0)] | None = None
    """The memory of one card. Planning stops if a model cannot fit into it. Without it, a run on this machine asks
    its cards."""
    save_every_seconds: Annotated[float, Field(ge=0)] = 600
    """How often training saves its progress. It also saves on SIGTERM."""
    activation_checkpointing: bool = False
    """Text: compute each block's activations twice rather than keep them. It saves memory and changes no number.
    Such a job runs eagerly."""
    step_mode: Literal["auto", "eager", "recorded"] = "auto"
    """`eager` runs each training step's Python. `recorded` replays a record of it: a CUDA graph on a GPU, and an
    emulation on a CPU. `auto` is `recorded` on a GPU and `eager` on a CPU. A job on several devices is always eager."""
    checked_replays: Literal["some", "all"] = "some"
    """Which replays of a recorded step are compared with its Python. `all` is slower than eager steps."""
    compilation: Literal["auto", "always", "never"] = "auto"
    """Whether steps that are recorded on a GPU go through `torch.compile`. `auto` compiles a shipped method's stage
    if it is long enough to repay that."""
