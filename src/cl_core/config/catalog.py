"""What ships in config/: methods and their parts, recipes, tasks, image sets and orders."""

import re
from functools import cached_property
from typing import Annotated, Any, Literal, cast

from pydantic import AfterValidator, Field, create_model, model_validator

from cl_core.config.base import Model, Settings
from cl_core.config.families import families
from cl_core.config.schema import Split


class Declared(Model):
    """A setting that only one part reads. The part's constructor takes it as a keyword argument."""

    default: str
    doc: str
    type: Literal["float", "int", "number", "bool", "str"] | list[str] = "float"
    """A `number` is an int where it is whole. A list is a choice of words."""
    min: float = 0
    max: float | None = None
    read_from: Literal["first_task", "second_task", "evaluation"] = "first_task"
    """Earlier steps leave it out of their keys, so a sweep over it shares them. They are built with its default."""
    fixed: bool | None = None
    """It shapes the weights, so it cannot change under `continue_from`. Unless it says otherwise, that is assumed of
    a plug-in's setting that the first task reads."""
    is_squared: bool = False
    """The part stores its square in numbers, for the estimate of disk space."""
    is_tuned: bool = False
    """At 0 a classifier chooses it on each task's images, and so is told if they are too few."""

    @model_validator(mode="before")
    @classmethod
    def _truth_values(cls, value: Any) -> Any:
        default = str(value.get("default", 0)) if isinstance(value, dict) else "0"
        if default.lower() in ("true", "false"):
            return {"type": "bool"} | value
        # An untyped word is text.
        return {"type": "str"} | value if re.match(r"[^\W\d]", default) else value

    def annotation(self) -> Any:
        if isinstance(self.type, list):
            return Literal[tuple(self.type)]
        if self.type in ("bool", "str"):
            return bool if self.type == "bool" else str
        bounded: Any = Annotated[int if self.type == "int" else float, Field(ge=self.min, le=self.max)]
        if self.type == "number":
            return Annotated[bounded, AfterValidator(lambda x: int(x) if x.is_integer() else x)]
        return bounded


Trait = Literal[
    "samples_itself",  # A text method that generates in the middle of training, not in a step before it.
    "frozen",  # An objective that trains on the first task only.
    "untrained",  # It learns nothing at all. For an objective, all orders and seeds then share one encoder.
    "encodes_once",  # A frozen objective whose features are stored.
    "keeps_every_class",  # Its buffer needs room for an image of each class.
    "local_cross_entropy",  # It calls the hook of that name, which cannot learn a task of one class.
    "needs_two_classes",  # Nothing in its loss holds the old classes up against a cross-entropy over all.
    "needs_growing_head",  # It reads the head's outputs as the old classes' and then the new ones'.
    "needs_transformer",  # Its encoder must be a plain vision transformer.
    "adds_weights",  # It trains new weights within the encoder, such as prompts or adapters.
    "several_passes",  # It trains on a task more than once, whatever `epochs` says.
    "merges",  # Its model exists only once a task has ended, so it cannot be scored within one.
    "ends_with_prototypes",  # It classifies by what it works out after a task, so it cannot be scored within one.
    "own_adapters",  # It brings its own adapters, so `peft_rank` makes no sense.
    "flat_weights",  # It reads all weights that train, or their gradient, as one vector.
    "keeps_statistics",  # It stores the class means and covariance that a generator can match.
    "fitted",  # A classifier that learns after each task, in a step of its own.
    "accumulates",  # A fitted one that is handed what it returned after the previous task.
    "refines_head",  # A fitted one that starts from the trained head.
    "fits_whole_map",  # A drift estimator that, unless told of a small task, does not start from the identity.
]


class Part(Model):
    """The class of a text method, an objective, a drift estimator or a classifier.

    docs/reference/plug-ins.md explains its keys.
    """

    class_path: str = Field(alias="class")
    doc: str = ""
    """What a drift estimator or a classifier does. Other parts are described by their method's `doc`."""
    id: str | None = None
    version: int = 1
    uses: list[str] = []
    declares: dict[str, Declared] = {}
    first_task: str | None = None
    old_data: Literal["none", "replayed", "joint"] = "none"
    needs_task_id: bool | dict[str, str] = False
    grows: bool = False
    reads_prototypes: bool = False
    covariances: float | None = None
    encoder_decoder: bool = False
    recordable: bool = False
    traits: list[Trait] = []
    copies: int = 1
    """How many times the backbone's size its checkpoint is, for the estimate of disk space."""
    effort: tuple[float, float] = (1, 1)
    """The time of its first task and of a later one, where Finetune's is 1."""
    code: str = ""
    """For a part of a plug-in, the fingerprint of its code. It is worked out, and enters the keys."""

    @cached_property
    def options(self) -> type[Settings]:
        fields: dict[str, Any] = {
            name: (item.annotation(), Field(item.default, description=item.doc, validate_default=True))
            for name, item in self.declares.items()
        }
        return create_model("Options", __base__=_Options, **fields)


class _Options(Settings):
    group = "options"


class ShippedMethod(Model):
    doc: str
    name: str | None = None
    """As its paper writes it, for tables and figures."""
    paper: str | None = None
    matches_figure: str | None = None
    """The published figures that it has reproduced."""
    matches_code: str | None = None
    """The reference code whose losses and gradients it has, on the same weights and batches."""
    base: str | None = None
    part: Part | None = None
    """Defines a part with this method's name, and selects it."""
    settings: dict[str, Any] = {}
    recipes: dict[str, dict[str, Any]] = {}
    """Further settings under a recipe, and under the recipes based on it."""

    @property
    def verified(self) -> str:
        checks = ["published figure"] * bool(self.matches_figure) + ["reference code"] * bool(self.matches_code)
        return " and ".join(checks) or "not verified"


class ShippedRecipe(Model):
    doc: str
    family: str
    base: str | None = None
    paper: bool = False
    settings: dict[str, Any] = {}


class Download(Model):
    url: str
    checksum: str | None = None
    """`sha256:...`, `md5:...`, `git:...` for the id of a blob, or `gunzip:...` for the MD5 of what it unpacks to."""
    megabytes: float | None = None
    equivalents: list[str] = []
    """The SHA-256 of other copies that convert to the same examples."""
    checksum_in_keys: bool = True
    """False where a release shipped the entry without one, so that the steps which rest on it keep their keys."""
    mirror: str | None = None
    """From the user's config. It enters no key."""

    @property
    def address(self) -> str:
        return self.mirror or self.url


class ShippedTask(Model):
    converter: str
    metric: str
    files: dict[Split | Literal["all"], list[str]] = {}
    """Keys of `downloads`, by split. The converter splits `all` itself."""
    options: dict[str, Any] = {}
    sizes: dict[Split, int] = {}
    """Examples per split, where they are not the paper's 3,000, 256 and 256."""
    labels: list[str] | None = None
    underscores: Literal["keep", "spaces"] = "keep"
    intent_question: str = ""
    has_free_answers: bool = False
    """They are no labels, though its metric would suit those."""
    is_benchmark: bool = False
    """Upstream's splits are kept whole, and `sizes` serves only estimates. Its converter also gives an instruction."""


class ShippedDataset(Model):
    reader: Literal["digits", "idx", "cifar100", "tinyimagenet", "imagenet", "imagenet_r"]
    file: str | None = None
    """Below the data folder: a key of `downloads`, a folder of such, or a folder that the user provides."""
    classes: list[str]
    train_per_class: int
    """Roughly, for the estimate of disk space."""


class Catalog(Model):
    methods: dict[str, dict[str, ShippedMethod | Part]]
    """By the section of methods.yaml."""
    recipes: dict[str, ShippedRecipe]
    tasks: dict[str, ShippedTask]
    datasets: dict[str, ShippedDataset]
    orders: dict[str, Any]
    downloads: dict[str, Download]
    """By path below the data folder."""

    def methods_of(self, family: str) -> dict[str, ShippedMethod]:
        return cast(dict[str, ShippedMethod], self.methods.get(family, {}))

    @property
    def recordable(self) -> tuple[str, ...]:
        roles = (choices for family in families() for choices in self.parts_of(family).values())
        return tuple(part.class_path for choices in roles for part in choices.values() if part.recordable)

    def parts_of(self, family: str) -> dict[str, dict[str, Part]]:
        """The parts that each role of a method can be given, by name."""
        own = {name: method.part for name, method in self.methods_of(family).items() if method.part}
        others = {role: cast(dict[str, Part], self.methods[f"{role}s"]) for role in families()[family].other_roles}
        return {families()[family].role: own} | others
