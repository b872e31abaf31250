"""The keys of a user's config."""

import os
import re
import unicodedata
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeInt, PositiveInt, model_validator

from cl_core.config.base import Distinct, Model, Name, Seed
from cl_core.config.trackers import Trackers

PATH_VARIABLE = r"<[a-z][a-z0-9_]*>"
OFF = "false"
"""Turns off a key that names a column."""
PERPLEXITY, CHOICE = "perplexity", "choice"
"""The metrics that only probes have."""
Split = Literal["train", "validation", "test"]


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _without_nulls(value: Any) -> Any:
    """`name: null` in an overlay drops a definition."""
    if isinstance(value, dict):
        return {name: item for name, item in value.items() if item is not None}
    return {} if value is None else value


def expanded(path: Path) -> Path:
    """As a shell would. A `$` that names no variable is part of a name, if something of that name exists."""
    written = path.expanduser()
    filled = Path(os.path.expandvars(written))
    if filled != written and written.exists():
        raise ValueError(f"this means {filled}, but {written} also exists under that very name. Move that one.")
    if (unset := re.search(r"\$\{?([A-Za-z_]\w*)", str(filled))) and not _name_exists(filled, unset[0]):
        raise ValueError(f"the variable {unset[1]} is not set. Set it, or write the path out.")
    return filled


def _name_exists(path: Path, text: str) -> bool:
    return any(text in place.name and place.exists() for place in (path, *path.parents))


def _absolute(path: Path) -> Path:
    return expanded(path).absolute()


def with_variables(name: str) -> str:
    """For a name that may be a path, such as a model's. Without a variable it stays as it was written."""
    if "$" not in name:
        return name
    before, place, after = re.fullmatch(r"(hf:)?(.*?)(:\w+)?", name, re.DOTALL).groups("")  # type: ignore[union-attr]
    return f"{before}{expanded(Path(place))}{after}"


def _check_folder(path: Path) -> Path:
    if set(str(path.absolute())) & set("{}"):
        raise ValueError("Snakemake reads { and } in a path as a wildcard. Choose a folder without them.")
    if re.search(PATH_VARIABLE, str(path)):
        raise ValueError("Snakemake reads a word between < and > in a path as a variable. Choose another folder.")
    blocker = next(folder for folder in (path.absolute(), *path.absolute().parents) if folder.exists())
    if not blocker.is_dir():
        raise ValueError(f"{blocker} is a file. Choose a folder.")
    return path


def _check_label(label: str) -> str:
    if not label.strip():
        raise ValueError("a label cannot be empty. Write one.")
    return unicodedata.normalize("NFC", label.strip())


Label = Annotated[str, AfterValidator(_check_label)]
Columns = Annotated[Distinct[str], BeforeValidator(_listed), Field(min_length=1)]
UserPath = Annotated[Path, AfterValidator(_absolute)]
Folder = Annotated[Path, AfterValidator(expanded), AfterValidator(_check_folder)]
NameOrPath = Annotated[str, AfterValidator(with_variables)]
Holdout = Annotated[float, Field(gt=0, lt=1)]
TextDataCheck = Literal[
    "overlap",
    "unseen_answers",
    "answers_in_inputs",
    "alternatives",
    "letter_case",
    "metric",
    "cuts",
    "tokens",
    "question",
]
ImageDataCheck = Literal[
    "overlap",
    "near_copies",
    "shared_images",
    "subfolders",
    "unread",
    "untested_classes",
    "lost_bands",
    "dim",
    "new_classes",
    "spellings",
    "ids",
]
Definitions = BeforeValidator(_without_nulls)


class HubData(Model):
    """A data set on the Hugging Face Hub."""

    id: str
    """Its id, such as `uoft-cs/cifar100`."""
    subset: str | None = None
    """Its configuration, if it has several."""
    revision: str | None = None
    """A branch, tag or commit."""
    train: str = "train"
    """The split to train on."""
    valid: str | None = None
    """The validation split. Null takes one with a name such as `validation` or `dev`, if there is a test split too."""
    test: str | None = None
    """The test split. Null takes one with a name such as `test`, or else one such as `validation`."""


Hub = Annotated[HubData, BeforeValidator(lambda value: {"id": value} if isinstance(value, str) else value)]


class Task(Model):
    """A text task. Give one of `train`, `hub` and `base`. A probe or a learned task needs only `test`."""

    train: UserPath | None = None
    """A CSV, TSV, JSON, JSONL, Parquet or xlsx file."""
    valid: UserPath | None = None
    """The validation file. Without it, studies that score on validation data hold some out of `train`."""
    test: UserPath | None = None
    """The test file. Without it, test data is held out of `train`."""
    hub: Hub | None = None
    """A Hugging Face data set id, or a mapping with the keys below."""
    base: str | None = None
    """A shipped task to start from."""
    lm_eval: Annotated[NameOrPath, Field(min_length=1)] | None = None
    """For a [probe](../how-to/probes.md): a task of lm-evaluation-harness, by its name or by the path of its YAML file."""
    num_fewshot: NonNegativeInt | None = None
    """With `lm_eval`: the number of solved examples before each item. Null takes the task's own."""
    limit: PositiveInt | None = None
    """For a probe: score only this many items."""
    choices: Columns | None = None
    """For `metric: choice`: the column that lists each item's options, or a column for each option."""
    input: Columns = ["input"]
    """The input's column. Several are joined by spaces. In a file without a header, columns count from 1."""
    target: Columns = ["target"]
    """The answer's column. Several columns, or a list in one, are several references."""
    split: str | None = None
    """The column that puts each row into train, validation or test. Null finds one, and `false` ignores it."""
    group: str | None = None
    """A column whose rows belong together, such as a customer's. A split that cl-core draws never parts them."""
    metric: NameOrPath = "exact_match"
    """One of the [shipped metrics](outputs.md#metrics), or your own as `module:function` or `file.py:function`."""
    instruction: Annotated[str, Field(min_length=1)] | None = None
    """What the model is told before each input of this task, in place of the recipe's `prompt`."""
    labels: Annotated[PositiveInt | Distinct[str] | None, Field(union_mode="left_to_right")] = None
    """Keep only the examples with these answers. A number keeps that many answers, drawn with a fixed seed."""
    answers: Literal["labels", "text"] | None = None
    """Whether the answers are [labels](../explanation/predictions.md#labels-and-probabilities) or free text. Null works that out."""
    label_prefix: Label | None = None
    """Starts each answer, as `shop-` turns 0 into `shop-0`. It keeps this task's labels apart from another's."""
    underscores: Literal["keep", "spaces"] = "keep"
    """`spaces` turns underscores in answers into spaces."""
    group_references: bool = False
    """Score rows with the same input as one item with several references."""
    holdout: Holdout = 0.2
    """The share of training data that a missing split takes."""
    encoding: str | None = None
    """The files' encoding, such as `cp1251`, if it is not UTF-8 or UTF-16 with a BOM."""
    delimiter: Annotated[str, Field(min_length=1, max_length=1)] | None = None
    """The column separator, if it is none of `,` `;` `|` and tab."""
    sheet: str | None = None
    """The xlsx sheet, if several have the columns."""
    allow: Annotated[Distinct[TextDataCheck], BeforeValidator(_listed)] = []
    """What would [stop planning](data.md#what-stops-planning), and is meant. The captions repeat it."""

    @model_validator(mode="after")
    def _one_source(self) -> "Task":
        if self.lm_eval:
            if unread := self.model_fields_set - {"lm_eval", "num_fewshot", "limit", "metric"}:
                raise ValueError(f"`{min(unread)}` does nothing beside `lm_eval`. Remove it.")
            return self
        if self.num_fewshot is not None:
            raise ValueError("`num_fewshot` goes with `lm_eval`. Remove it.")
        if self.train and self.is_only_a_probe:
            raise ValueError(f"a probe by {self.metric} is never learned. Write `test` for `train`.")
        if not self.base and bool(self.choices) != (self.metric == CHOICE):
            raise ValueError("`metric: choice` and `choices`, the column of options, go together. Give both.")
        if [self.train or self.test or self.valid, self.hub, self.base].count(None) != 2:
            raise ValueError("give exactly one of `train` (a file), `hub` (a data set id) and `base` (a shipped task).")
        of_files = {"input", "target", "split", "group", "holdout", "encoding", "delimiter", "sheet", "label_prefix"}
        unread = self.model_fields_set & {*of_files, "choices"}
        if self.base and unread:
            raise ValueError(f"`{min(unread)}` describes your own files, and does nothing beside `base`. Remove it.")
        if self.label_prefix and self.metric in ("set_match", "set_f1", "joint_goal_accuracy"):
            raise ValueError(f"`label_prefix` is for answers of one label, and not for {self.metric}. Remove it.")
        return self

    @property
    def is_only_a_probe(self) -> bool:
        return bool(self.lm_eval) or self.metric in (PERPLEXITY, CHOICE)


class Dataset(Model):
    """An image set. Give one of `path`, `train`, `hub` and `domains`."""

    path: UserPath | None = None
    """A folder of `train/<class>/*` and `test/<class>/*`, or of `<class>/*`; a table of images; an NPZ file; or a
    folder of IDX files, as MNIST has."""
    train: UserPath | None = None
    """A folder of class folders, a table of images, an NPZ file, or an IDX file of images beside that of its labels."""
    valid: UserPath | None = None
    """The same for validation data."""
    test: UserPath | None = None
    """The same for test data."""
    hub: Hub | None = None
    """A Hugging Face data set id, or a mapping as for tasks."""
    domains: Annotated[dict[Name, UserPath], Field(min_length=1)] | None = None
    """For each domain or delivery, a `path`. A class may occur in several."""
    image: str | None = None
    """The column or array of images, or of their paths. Null takes a usual name, such as `image`, `path` or `x`."""
    label: str | None = None
    """The column or array of labels. Null takes a usual name, such as `label` or `y`."""
    split: str | None = None
    """The column or array that says train, validation or test. Null finds one, and `false` ignores it."""
    group: str | None = None
    """Images of one group, such as a patient's, stay in one split. It is a column or array, by default `group`. For
    folders it is a regular expression, and its match in the path below the class is the group. `false` has none."""
    folder: UserPath | None = None
    """Where a table's paths start. Null is the table's own folder."""
    encoding: str | None = None
    """A table's encoding, if it is not UTF-8 or UTF-16 with a BOM."""
    sheet: str | None = None
    """A table's xlsx sheet, if several have the columns."""
    classes: Columns | None = None
    """Use only these classes."""
    holdout: Holdout = 0.2
    """The share of each class's training images that a missing split takes."""
    pixel_range: tuple[float, float] | None = None
    """The pixel values that become black and white, for images that use little of their type's range."""
    bands: Annotated[list[PositiveInt], BeforeValidator(_listed)] | None = None
    """The three channels that become red, green and blue, or one that becomes grey. They count from 1, and on through
    a file's pages. Transparency is then a channel like any other."""
    fit: Literal["crop", "squash", "border"] | None = None
    """How an image becomes square. Null is `crop`, or the publisher's way under `preprocessing: own`."""
    allow: Annotated[Distinct[ImageDataCheck], BeforeValidator(_listed)] = []
    """What would [stop planning](data.md#what-stops-planning), and is meant. The captions repeat it."""

    @model_validator(mode="after")
    def _one_source(self) -> "Dataset":
        if [self.path, self.train, self.hub, self.domains].count(None) != 3:
            raise ValueError("give exactly one of `path`, `train` and `hub`, or `domains`.")
        if self.train is None and (self.valid or self.test):
            raise ValueError("`valid` and `test` go with `train`. Remove them, or write `train` for `path`.")
        if self.pixel_range and self.pixel_range[0] >= self.pixel_range[1]:
            raise ValueError("`pixel_range` must name the lower value first.")
        if self.bands is not None and len(self.bands) not in (1, 3):
            raise ValueError("`bands` must list one channel or three.")
        return self


class ClassSplit(Model):
    """A vision order by rule: `tasks` alone, or `first` and `then`. The classes must divide evenly."""

    tasks: PositiveInt | None = None
    """Cold start: this many equal tasks."""
    first: PositiveInt | None = None
    """Warm start: the number of classes in the first task."""
    then: PositiveInt | None = None
    """Warm start: the number of equal tasks that follow."""
    shuffle: Seed | Literal["seed", "false"] = "seed"
    """A number fixes the shuffle of the sorted class names. `seed` takes the run's seed, and `false` keeps them
    sorted."""

    @model_validator(mode="after")
    def _cold_or_warm(self) -> "ClassSplit":
        if (bool(self.tasks), bool(self.first), bool(self.then)) not in [(True, False, False), (False, True, True)]:
            raise ValueError("give either `tasks`, or both `first` and `then`.")
        return self


class Distortions(Model):
    """A vision order of domains, each of which has all classes under a distortion of its own. Give one of the two."""

    permutations: PositiveInt | None = None
    """This many tasks, each with the pixels in a random order."""
    rotations: PositiveInt | None = None
    """This many tasks, each turned by a random angle of up to 180 degrees."""
    seed: Seed | None = None
    """Fixes the draws. Null takes the run's seed."""

    @model_validator(mode="after")
    def _one_kind(self) -> "Distortions":
        if bool(self.permutations) == bool(self.rotations):
            raise ValueError("give either `permutations` or `rotations`.")
        return self


Sections = Annotated[dict[str, Columns], Definitions]


class Study(Model):
    """A grid of orders, methods and seeds."""

    recipe: str
    """The backbone and its training settings. It makes this a text or a vision study."""
    dataset: str | None = None
    """The image set of a vision study."""
    orders: Annotated[dict[Name, Any], Definitions, Field(min_length=1)]
    """Text: a list of tasks. Vision: a list of lists of classes, a rule, or a list of domains. Either: the name of a
    shipped order."""
    methods: Annotated[Distinct[str], Field(min_length=1)]
    """Shipped methods, or your variants."""
    seeds: Annotated[Distinct[Seed], Field(min_length=1)] = [0]
    """Each order and method runs once per seed."""
    probes: Annotated[Distinct[str], BeforeValidator(_listed)] = []
    """Tasks or image sets that are never learned, but [scored](../how-to/probes.md) before any training and after each task."""
    settings: dict[str, Any] = {}
    """Settings for every method of the study."""
    split: Literal["test", "validation"] = "test"
    """The data that is scored. Tune on `validation`."""
    groups: Annotated[dict[Name, Columns], Definitions] = {}
    """Named lists of orders that are averaged together. An order that no group lists is its own. Without any, the
    orders of a text study that learn the same tasks are one group, which is called `all` if it is the only one."""
    fwt: bool = True
    """Text: also train Finetune on each task alone, as the reference for forward transfer."""
    scenario: Literal["class", "task", "domain"] | None = None
    """Vision: the [scenario](../explanation/scenarios.md). Null is `domain` for permutations and rotations, and otherwise `class`."""
    online: bool = False
    """Vision: every method makes one pass over each task, and is also scored within it."""
    scores_per_task: PositiveInt | None = None
    """Vision: score this often in each task, at even distances. Null is 4 if `online`, and otherwise 1."""
    task_aware: bool = False
    """Vision: also score with each image's task given, so that only that task's classes compete."""
    prototype_error: bool = False
    """Measure how far stored prototypes lie from the true means. This reads old data, for the
    analysis only."""
    continue_from: UserPath | None = None
    """A folder that `cl-core save` wrote. The orders then list only the new tasks, and `seeds` defaults to its seed."""
    rename: Annotated[dict[Label, Label], Definitions] = {}
    """Old labels or classes, each with its new name. The two are [one label](data.md#labels) in scores and
    predictions. Nothing is trained again, and a saved state remembers it."""
    needs_gpu: bool = False
    """Stop if there is no GPU, unless `allow_cpu` is set."""
    stop_after: PositiveInt | None = None
    """Learn only this many tasks of each order."""
    sweep: Annotated[dict[str, Annotated[list[Any], Field(min_length=1)]], Definitions] = {}
    """Values for any settings. Each method runs once for every combination of those that it reads."""
    pick: str | None = None
    """A metric. Each method reports only the point of the sweep that is best in it on validation data."""
    refit: bool = False
    """With `pick`, and data that has no validation split: the test scores come from runs that learned all the
    training data. Every point of the sweep then trains twice."""
    caption: str = ""
    """Starts the caption of the study's summary."""
    names: Annotated[dict[str, Annotated[str, Field(min_length=1)]], Definitions] = {}
    """How methods, orders, groups and tasks are shown in tables and figures. CSV files keep the config's names."""
    sections: Sections = {}
    """Headings for the rows of its tables, each with the methods below it."""
    tables: Annotated[dict[Name, dict[str, Any]], Definitions] = {}
    """Further tables, each with a `kind`."""
    figures: Annotated[dict[Name, dict[str, Any]], Definitions] = {}
    """Figures, each with a `kind`."""

    @property
    def stops_within_task(self) -> int:
        return (self.scores_per_task or (4 if self.online else 1)) - 1

    @property
    def held_out(self) -> Split:
        """Validation data is set aside only in a study that reads it."""
        return "validation" if self.pick and not self.refit else self.split


class Only(Model):
    """Narrows every study that runs. On the command line: `--config 'only={methods: [ldc, pdr], seeds: [0]}'`."""

    methods: Columns | None = None
    """Run only these of each study's methods."""
    orders: Columns | None = None
    """Run only these of its orders."""
    seeds: Annotated[Distinct[Seed], BeforeValidator(_listed), Field(min_length=1)] | None = None
    """Run only these of its seeds."""


def _check_url(url: str) -> str:
    if not url.lower().startswith(("https://", "http://")):
        raise ValueError("it must start with https:// or http://. Put a file that you already have in the data folder.")
    return url


class Mirror(Model):
    """Another address for one of the [files that cl-core downloads](data.md#downloads). Its checksum still holds."""

    url: Annotated[str, AfterValidator(_check_url)]
    """It starts with `https://` or `http://`."""


class Config(Model):
    """The top level."""

    output: Folder = Path("results")
    """Everything is written below this folder."""
    store: Folder | None = None
    """Where steps are kept. Null is `<output>/store`."""
    data: Folder | None = None
    """Where downloads are kept, and looked for. Null is `<output>/data`."""
    downloads: Annotated[dict[str, Mirror], Definitions] = {}
    """Mirrors, each under the path of its file below the data folder."""
    run: Annotated[Distinct[str], BeforeValidator(_listed), Field(min_length=1)]
    """The studies that `all_tables` builds."""
    only: Annotated[Only, Definitions] = Only()
    """Some of the methods, orders and seeds of those studies."""
    allow_cpu: bool = False
    """Run studies that ask for a GPU without one."""
    allow_failed_replay: bool = False
    """Go on where a method's [replay fails](../explanation/baselines.md#when-replay-fails). The tables then mark it."""
    use_gpu: bool = True
    """False runs every job on the CPU, and asks a cluster for no GPU."""
    keep_checkpoints: Literal["all", "final"] = "all"
    """`final` deletes a language model's checkpoint once nothing waits for it, unless it is the last of a run."""
    tensorboard: bool = False
    """Write training curves to `<output>/tensorboard` as they come."""
    trackers: Annotated[Trackers, Definitions] = Trackers()
    """Weights & Biases and MLflow. They need the extra `trackers`."""
    plugins: Annotated[Distinct[NameOrPath], BeforeValidator(_listed)] = []
    """Your packages of methods, each a folder or the name of an installed package. See [plug-ins.md](plug-ins.md)."""
    tasks: Annotated[dict[Name, Task], Definitions] = {}
    """Your text tasks."""
    datasets: Annotated[dict[Name, Dataset], Definitions] = {}
    """Your image sets."""
    recipes: Annotated[dict[Name, dict[str, Any]], Definitions] = {}
    """Your recipes: a `base` recipe, and settings."""
    methods: Annotated[dict[Name, dict[str, Any]], Definitions] = {}
    """Your variants: a `base` method, and settings."""
    studies: Annotated[dict[Name, Study], Definitions] = {}
    """The studies that `run` can name."""

    @property
    def store_folder(self) -> Path:
        return (self.store or self.output / "store").absolute()

    @property
    def data_folder(self) -> Path:
        return (self.data or self.output / "data").absolute()
