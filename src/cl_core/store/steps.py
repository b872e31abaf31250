"""What every kind of step says of itself."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import MISSING, dataclass, field, fields
from functools import cache, cached_property
from importlib import import_module
from statistics import fmean
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypedDict, TypeVar, dataclass_transform

from pydantic import TypeAdapter
from pydantic_core import core_schema

from cl_core.config.base import Resources, Settings
from cl_core.config.families import families
from cl_core.config.parts import PartSetting
from cl_core.errors import UserError
from cl_core.store.keys import as_json, key_hash

WEIGHTS = "weights.safetensors"
PROTOTYPES = "prototypes.safetensors"
BUFFER = "buffer.safetensors"
FEATURES = "features.safetensors"
PREDICTIONS = "predictions.jsonl"
EXAMPLES = "examples.jsonl"
SAMPLES = "samples.jsonl"
IMAGES = "images.png"
MEMORY = "memory.json"
WITHIN = "within.jsonl"
FILES = (WEIGHTS, PROTOTYPES, BUFFER, FEATURES, PREDICTIONS, WITHIN, EXAMPLES, SAMPLES, IMAGES, MEMORY)

Measurement = tuple[str, float, str | None]
"""A name, a value, and the task that it is about unless that is the step's own."""


class ProbeScore(TypedDict):
    metric: str
    n_items: int
    score: float


class Facts(TypedDict, total=False):
    """What a step measured. Any step may train, and any method may measure something for each task."""

    curves: dict[str, list[dict[str, float]]]
    traces: dict[str, list[dict[str, float]]]
    """Finer curves, of the stages that have few epochs."""
    attributes: dict[str, Any]
    """What a plug-in changed in plain attributes."""
    step_mode: str
    replays: int
    replays_checked: int
    replays_rejected: int
    parameters: int
    trained_parameters: int
    flop: int
    """Of a step that counts as learning, on all its devices."""
    inference_flop: int
    """Of an evaluation, for one input."""
    left_out_bytes: int
    """The pretrained weights that its files lack."""
    known_scores: list[float]
    """Of an evaluation: the percentiles of the best label's score, over its inputs."""
    by_task: dict[str, dict[str, float]]
    sharpness: float
    """Of an evaluation: the factor that turns its classifier's scores into log-probabilities."""
    shift: list[float]
    """How far each old prototype moved."""


class ProbeFacts(Facts):
    probe: ProbeScore


F = TypeVar("F", bound=Facts)
S_co = TypeVar("S_co", covariant=True)


class Ref(str, Generic[S_co]):
    """The id of a step of a known kind."""

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> core_schema.CoreSchema:
        return core_schema.no_info_after_validator_function(cls, core_schema.str_schema())


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(field,))
class Value:
    """Every subclass is a frozen dataclass."""

    __pydantic_config__: ClassVar = {"extra": "forbid"}
    __dataclass_fields__: ClassVar[dict[str, Any]]

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        dataclass(cls, frozen=True, kw_only=True)


class Context(Value):
    """What a job needs that cannot change its result, such as paths and resources. It stays out of the key."""

    resources: Resources = Resources()
    use_gpu: bool = False
    needs_gpu: bool = False
    allows_failed_replay: bool = False
    import_paths: tuple[str, ...] = ()
    recordable: tuple[str, ...] = ()
    """The classes of plug-ins that say so."""
    keep: str | None = None
    tensorboard: str | None = None


class Parents(Value):
    """The steps that a step reads, a field for each role. A mapping holds several, with a role for each entry."""

    def by_role(self) -> dict[str, str]:
        found: dict[str, str] = {}
        for role, value in vars(self).items():
            found |= (
                {self.role_of(role, name): x for name, x in value.items()} if isinstance(value, dict) else {role: value}
            )
        return {role: str(step) for role, step in found.items() if step}

    @staticmethod
    def role_of(name: str, entry: str) -> str:
        return f"{name} {entry}"

    @classmethod
    def gathered(cls, roles: Mapping[str, str]) -> dict[str, Any]:
        """The fields from which `by_role` gives `roles`."""
        values: dict[str, Any] = {role: step for role, step in roles.items() if role in cls.__dataclass_fields__}
        for role in (role for role in roles if role not in values):
            name = next((x for x in cls.__dataclass_fields__ if role.startswith(cls.role_of(x, ""))), role)
            values.setdefault(name, {})[role.removeprefix(cls.role_of(name, ""))] = roles[role]
        return values


class Effort(NamedTuple):
    """The size of a step's work, from which its time is estimated."""

    flop: float = 0
    updates: float = 0


_kinds: dict[str, type["AnyStep"]] = {}


@cache
def known_kinds() -> dict[str, type["AnyStep"]]:
    """Of all families, by name."""
    for family in families().values():
        import_module(family.kinds)
    return _kinds


def kind_of(step_id: str) -> type["AnyStep"]:
    return known_kinds()[step_id.partition("/")[0]]


class Step(Value, Generic[F]):
    """A kind of step is a subclass. Its own fields are its settings, and an optional one is left out while None."""

    kind: ClassVar[str]
    function: ClassVar[str]
    """Takes the job, and writes the step's files into `job.out`. By default it is `steps.<kind>.<kind>`."""
    facts: ClassVar[Any] = Facts
    version: ClassVar[int] = 1
    """Raise it when a fix changes the step's numbers."""
    is_stored: ClassVar[bool] = True
    """A download is not. It lies at its `target`, in the data folder."""
    uses_torch: ClassVar[bool] = True
    slow_imports: ClassVar[tuple[str, ...]] = ()
    """What its libraries import only on first use, for the warm process."""
    trains: ClassVar[bool] = False
    """It takes long. The others get a quarter of its time, and go first, which frees checkpoints sooner."""
    divides_passes: ClassVar[bool] = False
    """It can use the several devices of `devices_per_job`."""
    is_learning: ClassVar[bool] = True
    """Its time counts as the method's cost, which that of data and evaluation does not."""
    is_reported: ClassVar[bool] = True
    """Tables read its record, so it must stay in the store as long as steps rest on it."""
    carries: ClassVar[tuple[str, ...]] = ()
    """The files that the method takes along to a further task."""
    prunable: ClassVar[str | None] = None
    """A file that may go once no step waits for it."""
    only_shown: ClassVar[tuple[str, ...]] = ()
    """Files that no step reads, so that forgetting them holds no run up."""
    precedes_task: ClassVar[bool] = False
    """It belongs to the task after the one that its parents learned."""

    label: str
    """Starts the key, so it must follow from the settings and parents."""
    parents: Parents = Parents()
    context: Context = Context()

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if "kind" in vars(cls):
            _kinds[cls.kind] = cls
            package = cls.__module__.rpartition(".")[0]
            cls.function = vars(cls).get("function", f"{package}.steps.{cls.kind}.{cls.kind}")

    @cached_property
    def key(self) -> str:
        slug = re.sub(r"[^a-z0-9_]+", "-", self.label.lower()).strip("-")[:60] or "step"
        return f"{slug}-{self.hashed(self.version)}"

    def hashed(self, version: int) -> str:
        return key_hash(self.kind, version, self._values(), self.keyed_roles())

    @cached_property
    def id(self) -> Ref[Self]:
        return Ref(f"{self.kind}/{self.key}")

    @cached_property
    def roles(self) -> dict[str, str]:
        return self.parents.by_role()

    def keyed_roles(self) -> dict[str, str]:
        return self.roles

    @property
    def settings(self) -> dict[str, Any]:
        """As JSON, for the record and for plug-ins."""
        return {name: as_json(value) for name, value in self._values().items()}

    def changed_defaults(self, recorded: Mapping[str, Any]) -> Iterator[str]:
        """The settings that a finished step with this key had otherwise."""
        for group, value in self._values().items():
            if isinstance(value, Settings | PartSetting):
                then = recorded[group]["options"] if isinstance(value, PartSetting) else recorded[group]
                yield from (name for name, now in value.in_effect().items() if then.get(name, now) != now)

    @property
    def parts(self) -> list[PartSetting]:
        return [value for value in self._values().values() if isinstance(value, PartSetting)]

    @property
    def stream(self) -> tuple[object, object]:
        """The seed and the task, with which the name of each of its random streams starts."""
        values = self._values()
        return values["seed"], values["task"]

    @property
    def target(self) -> str | None:
        return None

    @property
    def devices(self) -> int:
        return self.context.resources.devices_per_job if self.divides_passes else 1

    @property
    def has_large_layers(self) -> bool:
        """Whether a faster library for matrix products repays its overhead."""
        return False

    def disk_bytes(self) -> float:
        """Roughly."""
        return 2e5

    def device_bytes(self) -> float:
        """The least memory that each of its devices needs, for weights and what training keeps beside them."""
        return 0

    def effort(self, find: "Find") -> Effort:
        """Roughly."""
        return Effort()

    def minutes(self) -> float:
        """What it asks a cluster for."""
        runtime = self.context.resources.runtime
        return runtime if self.trains else max(min(runtime, 15), runtime / 4)

    def check_inputs(self) -> None:
        """Raise a UserError if an input outside the store differs from its key. Called before and after the work."""

    def noted(self) -> dict[str, Any]:
        """What the record keeps of the context, so that a finished run finds its inputs again."""
        return {"keep": self.context.keep, "import_paths": list(self.context.import_paths)}

    @classmethod
    def tasks_learned(cls, facts: F) -> int | None:
        """None if it is that of its parents."""
        return None

    @classmethod
    def measurements(cls, facts: F) -> Iterator[Measurement]:
        """For diagnostics.csv."""
        common: Facts = facts
        for name, by_task in common.get("by_task", {}).items():
            yield from ((name, value, task) for task, value in by_task.items())
        if shift := common.get("shift"):
            yield "prototype_shift", fmean(shift), None

    @classmethod
    def failed_replay(cls, settings: Mapping[str, Any], facts: F) -> str | None:
        """For a step that makes stand-ins for old data: why they are of no use, and the cure."""
        return None

    def to_json(self) -> dict[str, Any]:
        values = _adapter(type(self)).dump_python(self, mode="json", by_alias=True)
        return {"id": self.id, "values": values}

    @classmethod
    def from_record(cls, settings: Mapping[str, Any], roles: Mapping[str, str], label: str = "") -> Self:
        """A finished step, without its context."""
        parents = cls.parent_type().gathered(roles)
        return _adapter(cls).validate_python({**settings, "label": label, "parents": parents})

    @classmethod
    def parent_type(cls) -> type[Parents]:
        return cls.__dataclass_fields__["parents"].type

    @classmethod
    @cache
    def setting_names(cls) -> dict[str, bool]:
        """Each with whether it is required."""
        return {x.name: x.default is MISSING for x in fields(cls) if x.name not in Step.__dataclass_fields__}

    def _values(self) -> dict[str, Any]:
        own = vars(self)
        return {
            name: own[name] for name, is_needed in self.setting_names().items() if is_needed or own[name] is not None
        }


AnyStep = Step[Any]
Find = Callable[[str], Any]
"""From a step's id to the step."""
_adapter: Any = cache(TypeAdapter)


def step_from_json(value: Mapping[str, Any]) -> AnyStep:
    step: AnyStep = _adapter(kind_of(value["id"])).validate_python(value["values"])
    if step.id != value["id"]:
        raise UserError(f"cl-core has changed since {value['id']} was planned. Run the same command again.")
    return step
