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
        raise ValueError(
            f"this path expands to {filled}, but a path that is literally named {written} also exists. Rename that one."
        )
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
    """A data set on the Hugging Face Hub, as the value of `hub` in a task or a data set."""

    id: str
    """The data set's id, such as `uoft-cs/cifar100`."""
    subset: str | None = None
    """The data set's configuration, if it has several."""
    revision: str | None = None
    """The branch, tag or commit to fetch."""
    train: str = "train"
    """The name of the split to train on."""
    valid: str | None = None
    """The name of the validation split. If it is null and there is a test split, cl-core looks for a name such as
    `validation` or `dev`."""
    test: str | None = None
    """The name of the test split. If it is null, cl-core looks for a name such as `test`, and failing that for one such
    as `validation`."""


Hub = Annotated[HubData, BeforeValidator(lambda value: {"id": value} if isinstance(value, str) else value)]


class Task(Model):
    """A text task, defined under `tasks`. Give exactly one source of data: `train`, `hub` or `base`. A probe, or a task
    that a saved state has already learned, needs only `test`. [Data](data.md) describes the file formats."""

    train: UserPath | None = None
    """The file of training examples, as CSV, TSV, JSON, JSONL, Parquet or xlsx."""
    valid: UserPath | None = None
    """The file of validation examples. Without it, a study that needs validation data holds some out of `train`."""
    test: UserPath | None = None
    """The file of test examples. Without it, test data is held out of `train`."""
    hub: Hub | None = None
    """The id of a data set on the Hugging Face Hub, or a mapping with the keys under [Hub data](#hub-data)."""
    base: str | None = None
    """A shipped task whose data this task uses."""
    lm_eval: Annotated[NameOrPath, Field(min_length=1)] | None = None
    """For a [probe](../how-to/probes.md), a task of lm-evaluation-harness, given by its name or by the path of its YAML
    file."""
    num_fewshot: NonNegativeInt | None = None
    """With `lm_eval`, the number of solved examples that are shown before each item. Null means the number that the
    harness's task specifies."""
    limit: PositiveInt | None = None
    """For a probe, the largest number of items to score."""
    choices: Columns | None = None
    """With `metric: choice`, the column that lists each item's options, or one column for each option."""
    input: Columns = ["input"]
    """The column that holds the input. Several columns are joined with spaces. In a file without a header, give column
    numbers, counted from 1."""
    target: Columns = ["target"]
    """The column that holds the answer. Several columns, or a list in one column, give several reference answers."""
    split: str | None = None
    """The column that assigns each row to the training, validation or test [split](data.md#splits). If it is null,
    cl-core looks for such a column. `false` ignores any such column."""
    group: str | None = None
    """A column that says which rows belong together, such as a customer id. When cl-core draws a split, it keeps all
    rows of a group on the same side."""
    metric: NameOrPath = "exact_match"
    """One of the [shipped metrics](outputs.md#metrics), or your own as `module:function` or `file.py:function`."""
    instruction: Annotated[str, Field(min_length=1)] | None = None
    """The text that comes before each input of this task, in place of the setting `prompt`."""
    labels: Annotated[PositiveInt | Distinct[str] | None, Field(union_mode="left_to_right")] = None
    """Keep only the examples whose answer is in this list. If you give a number, that many distinct answers are chosen
    at random with a fixed seed."""
    answers: Literal["labels", "text"] | None = None
    """Whether the answers are `labels` or free `text`. If it is null, cl-core decides from the metric and the data, as
    [this page](../explanation/predictions.md#labels-and-probabilities) explains."""
    label_prefix: Label | None = None
    """A prefix for every answer, which keeps this task's labels apart from those of another task. For example, `shop-`
    turns the label `0` into `shop-0`."""
    underscores: Literal["keep", "spaces"] = "keep"
    """`spaces` replaces the underscores in answers by spaces, and `keep` leaves them."""
    group_references: bool = False
    """Treat rows with the same input as one item with several reference answers when scoring."""
    holdout: Holdout = 0.2
    """The fraction of the training data that is held out for a split that the task does not have."""
    encoding: str | None = None
    """The files' encoding, such as `cp1251`, if it is not UTF-8 or UTF-16 with a BOM."""
    delimiter: Annotated[str, Field(min_length=1, max_length=1)] | None = None
    """The character between columns, if it is not a comma, a semicolon, a vertical bar or a tab."""
    sheet: str | None = None
    """The xlsx sheet to read, if several sheets have the right columns."""
    allow: Annotated[Distinct[TextDataCheck], BeforeValidator(_listed)] = []
    """The [checks of the data](data.md#what-stops-planning) that should not stop planning, because what they find is
    intended. The captions of the tables mention what you allowed."""

    @model_validator(mode="after")
    def _one_source(self) -> "Task":
        if self.lm_eval:
            if unread := self.model_fields_set - {"lm_eval", "num_fewshot", "limit", "metric"}:
                raise ValueError(f"`{min(unread)}` does nothing beside `lm_eval`. Remove it.")
            return self
        if self.num_fewshot is not None:
            raise ValueError("`num_fewshot` works only with `lm_eval`. Remove it.")
        if self.train and self.is_only_a_probe:
            raise ValueError(f"a probe with the metric {self.metric} is never learned. Rename `train` to `test`.")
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
    """A set of labelled images, defined under `datasets`. Give exactly one source: `path`, `train`, `hub` or `domains`.
    [Data](data.md) describes the layouts."""

    path: UserPath | None = None
    """The whole data set. It can be a folder with `train/<class>/*` and `test/<class>/*`, a folder with `<class>/*`, a
    table of images, an NPZ file, or a folder of IDX files like MNIST's."""
    train: UserPath | None = None
    """The training images alone. They can be a folder of class folders, a table of images, an NPZ file, or an IDX file
    of images with the file of its labels beside it."""
    valid: UserPath | None = None
    """The validation images, in any form that `train` accepts."""
    test: UserPath | None = None
    """The test images, in any form that `train` accepts."""
    hub: Hub | None = None
    """The id of a data set on the Hugging Face Hub, or a mapping with the keys under [Hub data](#hub-data)."""
    domains: Annotated[dict[Name, UserPath], Field(min_length=1)] | None = None
    """A mapping from the name of each domain, or each delivery of data, to anything that `path` accepts. A class may
    occur in several domains."""
    image: str | None = None
    """The column or NPZ array that holds the images or their paths. If it is null, cl-core looks for a usual name, such
    as `image`, `path` or `x`."""
    label: str | None = None
    """The column or NPZ array that holds the labels. If it is null, cl-core looks for a usual name, such as `label` or
    `y`."""
    split: str | None = None
    """The column or NPZ array that assigns each image to the training, validation or test [split](data.md#splits). If
    it is null, cl-core looks for one. `false` ignores any such column."""
    group: str | None = None
    """Says which images belong together, such as those of one patient, so that they stay in one split. For a table or
    an NPZ file, name a column or an array; null looks for one called `group`. For folders, give a regular expression,
    whose match in the path below the class folder is the group. `false` turns grouping off."""
    folder: UserPath | None = None
    """The folder that the image paths in a table are relative to. Null means the folder that the table is in."""
    encoding: str | None = None
    """A table's encoding, if it is not UTF-8 or UTF-16 with a BOM."""
    sheet: str | None = None
    """The xlsx sheet to read, if several sheets have the right columns."""
    classes: Columns | None = None
    """Use only these classes."""
    holdout: Holdout = 0.2
    """The fraction of each class's training images that is held out for a split that the data set does not have."""
    pixel_range: tuple[float, float] | None = None
    """The two pixel values that are mapped to black and white. Set it for images that use only a small part of their
    type's range, such as 12-bit data in 16-bit files."""
    bands: Annotated[list[PositiveInt], BeforeValidator(_listed)] | None = None
    """For images with many channels, the three that become red, green and blue, or the one that becomes grey. Channels
    are counted from 1, and the count continues through the pages of a multi-page file. An alpha channel then counts
    like any other."""
    fit: Literal["crop", "squash", "border"] | None = None
    """How an image is made square: `crop` cuts off its edges, `squash` changes its aspect ratio, and `border` pads it.
    Null means `crop`, or under `preprocessing: own` whatever the encoder's publisher does."""
    allow: Annotated[Distinct[ImageDataCheck], BeforeValidator(_listed)] = []
    """The [checks of the data](data.md#what-stops-planning) that should not stop planning, because what they find is
    intended. The captions of the tables mention what you allowed."""

    @model_validator(mode="after")
    def _one_source(self) -> "Dataset":
        if [self.path, self.train, self.hub, self.domains].count(None) != 3:
            raise ValueError("give exactly one of `path`, `train` and `hub`, or `domains`.")
        if self.train is None and (self.valid or self.test):
            raise ValueError("`valid` and `test` go with `train`. Remove them, or rename `path` to `train`.")
        if self.pixel_range and self.pixel_range[0] >= self.pixel_range[1]:
            raise ValueError("`pixel_range` must name the lower value first.")
        if self.bands is not None and len(self.bands) not in (1, 3):
            raise ValueError("`bands` must list one channel or three.")
        return self


class ClassSplit(Model):
    """An order that divides a data set's classes into tasks by a rule. Give either `tasks`, or both `first` and `then`.
    The classes must divide evenly."""

    tasks: PositiveInt | None = None
    """Divide the classes into this many tasks of equal size. The literature calls this a cold start."""
    first: PositiveInt | None = None
    """The number of classes in a larger first task. The literature calls this a warm start."""
    then: PositiveInt | None = None
    """The number of equal tasks that the remaining classes are divided into."""
    shuffle: Seed | Literal["seed", "false"] = "seed"
    """How the sorted class names are shuffled before they are divided. `seed` shuffles with the run's seed, a number
    shuffles with that seed in every run, and `false` does not shuffle."""

    @model_validator(mode="after")
    def _cold_or_warm(self) -> "ClassSplit":
        if (bool(self.tasks), bool(self.first), bool(self.then)) not in [(True, False, False), (False, True, True)]:
            raise ValueError("give either `tasks`, or both `first` and `then`.")
        return self


class Distortions(Model):
    """An order in which every task has all classes, but distorts the images in its own way, as in Permuted MNIST. Give
    either `permutations` or `rotations`."""

    permutations: PositiveInt | None = None
    """The number of tasks, each of which permutes the pixels in its own random way."""
    rotations: PositiveInt | None = None
    """The number of tasks, each of which rotates the images by its own random angle of up to 180 degrees."""
    seed: Seed | None = None
    """The seed for the permutations or angles. Null means the run's seed."""

    @model_validator(mode="after")
    def _one_kind(self) -> "Distortions":
        if bool(self.permutations) == bool(self.rotations):
            raise ValueError("give either `permutations` or `rotations`.")
        return self


Sections = Annotated[dict[str, Columns], Definitions]


class Study(Model):
    """A study, defined under `studies`. It has one run for every combination of its orders, methods and seeds."""

    recipe: str
    """The [recipe](#recipes), which sets the backbone and how it is trained. It also decides whether this is a text
    study or a vision study."""
    dataset: str | None = None
    """The data set of a vision study, either a shipped one or one of yours."""
    orders: Annotated[dict[Name, Any], Definitions, Field(min_length=1)]
    """A mapping from a name to each order. A text order is a list of tasks. A vision order is a list of tasks that are
    each a list of classes, a [rule](#vision-order), or a list of domains. You can also give the name of a shipped
    order."""
    methods: Annotated[Distinct[str], Field(min_length=1)]
    """The [shipped methods](methods.md), variants and plug-in methods to run."""
    seeds: Annotated[Distinct[Seed], Field(min_length=1)] = [0]
    """The random seeds. Each method learns each order once for each seed."""
    probes: Annotated[Distinct[str], BeforeValidator(_listed)] = []
    """Tasks or data sets that are never learned, but are [scored](../how-to/probes.md) before training and after each
    task."""
    settings: dict[str, Any] = {}
    """Settings for every method of the study."""
    split: Literal["test", "validation"] = "test"
    """The split that is scored, `test` or `validation`. Use `validation` while you tune settings."""
    groups: Annotated[dict[Name, Columns], Definitions] = {}
    """Named lists of orders whose scores are averaged together. An order that is in no list forms a group of its own.
    If a text study gives no groups, orders with the same set of tasks form a group, which is called `all` if it is the
    only one."""
    fwt: bool = True
    """Text only. Also train Finetune on each task alone, which is the reference that forward transfer
    ([FWT](outputs.md#measures)) is measured against."""
    scenario: Literal["class", "task", "domain"] | None = None
    """Vision only. The [scenario](../explanation/scenarios.md): `class`, `task` or `domain`. Null means `domain` for
    permutations and rotations, and `class` otherwise."""
    online: bool = False
    """Vision only. Every method makes a single pass over each task, and is also scored part-way through it."""
    scores_per_task: PositiveInt | None = None
    """Vision only. The number of times that the model is scored during each task, at equal intervals and including the
    end. Null means 4 if `online` is set, and 1 otherwise."""
    task_aware: bool = False
    """Vision only. Also report the accuracy when each image's task is given, so that only that task's classes
    compete."""
    prototype_error: bool = False
    """Measure how far the stored prototypes are from the true means. This reads old training data, but only for the
    measurement."""
    continue_from: UserPath | None = None
    """A saved state that the runs [continue from](../how-to/continue.md). The orders then list only the new tasks, and
    `seeds` defaults to the saved state's seed."""
    rename: Annotated[dict[Label, Label], Definitions] = {}
    """A mapping from old names of labels or classes to new ones. Both names count as [one label](data.md#labels) in
    scores and predictions. Renaming trains nothing again, and a saved state remembers it."""
    needs_gpu: bool = False
    """Refuse to run the study without a GPU, unless `allow_cpu` is set."""
    stop_after: PositiveInt | None = None
    """Learn only this many tasks from the start of each order."""
    sweep: Annotated[dict[str, Annotated[list[Any], Field(min_length=1)]], Definitions] = {}
    """A mapping from settings to lists of values. Each method runs once for every combination of values of the settings
    that it reads."""
    pick: str | None = None
    """A [measure](outputs.md#measures), such as `ap` or `a_last`. Each method then reports only the values of the sweep
    that are best by this measure on validation data."""
    refit: bool = False
    """For use with `pick`, when validation data has to be held out of the training data. The test scores then come from
    further runs on all the training data, so every combination in the sweep is trained twice."""
    caption: str = ""
    """Text to put at the start of the caption of the study's summary table."""
    names: Annotated[dict[str, Annotated[str, Field(min_length=1)]], Definitions] = {}
    """A mapping from the names of methods, orders, groups and tasks to the names that tables and figures show. CSV
    files keep the names from the config."""
    sections: Sections = {}
    """Divides the rows of the study's tables into sections. It maps each heading to the methods below it."""
    tables: Annotated[dict[Name, dict[str, Any]], Definitions] = {}
    """Further [tables](#tables-and-figures), each under a name of your choice."""
    figures: Annotated[dict[Name, dict[str, Any]], Definitions] = {}
    """The study's [figures](#tables-and-figures), each under a name of your choice."""

    @property
    def stops_within_task(self) -> int:
        return (self.scores_per_task or (4 if self.online else 1)) - 1

    @property
    def held_out(self) -> Split:
        """Validation data is set aside only in a study that reads it."""
        return "validation" if self.pick and not self.refit else self.split


class Only(Model):
    """The keys under `only`, which restrict every study to a part of its runs. On the command line, write `--config
    'only={methods: [ldc, pdr], seeds: [0]}'`."""

    methods: Columns | None = None
    """Run only these of each study's methods."""
    orders: Columns | None = None
    """Run only these of each study's orders."""
    seeds: Annotated[Distinct[Seed], BeforeValidator(_listed), Field(min_length=1)] | None = None
    """Run only these of each study's seeds."""


def _check_url(url: str) -> str:
    if not url.lower().startswith(("https://", "http://")):
        raise ValueError("it must start with https:// or http://. Put a file that you already have in the data folder.")
    return url


class Mirror(Model):
    """Another address for one of the [files that cl-core downloads](data.md#downloads). The file must still match the
    original's checksum."""

    url: Annotated[str, AfterValidator(_check_url)]
    """The address, which must start with `https://` or `http://`."""


class Config(Model):
    """The keys at the top level of a config file."""

    output: Folder = Path("results")
    """The output folder, which gets the tables, figures, runs and logs."""
    store: Folder | None = None
    """The folder for the store of finished steps. Null means `<output>/store`."""
    data: Folder | None = None
    """The folder where cl-core looks for the files of shipped data sets, and downloads them to. Null means
    `<output>/data`."""
    downloads: Annotated[dict[str, Mirror], Definitions] = {}
    """A mapping from the path of a file within the data folder to a [mirror](#mirror) for it."""
    run: Annotated[Distinct[str], BeforeValidator(_listed), Field(min_length=1)]
    """The names of the studies that the Snakemake target `all_tables` builds."""
    only: Annotated[Only, Definitions] = Only()
    """Restricts those studies to [some of their methods, orders and seeds](#only)."""
    allow_cpu: bool = False
    """Run a study that sets `needs_gpu` even if there is no GPU."""
    allow_failed_replay: bool = False
    """Continue a run when its [replay fails](../explanation/baselines.md#when-replay-fails), instead of stopping with
    an error. The tables then mark the method."""
    use_gpu: bool = True
    """If false, every job runs on the CPU, and no job requests a GPU from a cluster."""
    keep_checkpoints: Literal["all", "final"] = "all"
    """Which checkpoints of language models are kept. `all` keeps every one. `final` keeps the last of each run, and
    deletes the others once no unfinished step needs them."""
    tensorboard: bool = False
    """Write training curves to `<output>/tensorboard` during training."""
    trackers: Annotated[Trackers, Definitions] = Trackers()
    """[Experiment trackers](#trackers) to send the results to. Install cl-core with the extra `trackers` to use
    them."""
    plugins: Annotated[Distinct[NameOrPath], BeforeValidator(_listed)] = []
    """Your [plug-ins](plug-ins.md), each as a folder or as the name of an installed package."""
    tasks: Annotated[dict[Name, Task], Definitions] = {}
    """Your text [tasks](#task), by name."""
    datasets: Annotated[dict[Name, Dataset], Definitions] = {}
    """Your [data sets](#data-set) of images, by name."""
    recipes: Annotated[dict[Name, dict[str, Any]], Definitions] = {}
    """Your recipes, by name. Each has a `base` recipe, and the settings that it changes."""
    methods: Annotated[dict[Name, dict[str, Any]], Definitions] = {}
    """Your variants, by name. Each has a `base` method, and the settings that it changes."""
    studies: Annotated[dict[Name, Study], Definitions] = {}
    """Your [studies](#study), by name. `run` chooses which of them are run."""

    @property
    def store_folder(self) -> Path:
        return (self.store or self.output / "store").absolute()

    @property
    def data_folder(self) -> Path:
        return (self.data or self.output / "data").absolute()
