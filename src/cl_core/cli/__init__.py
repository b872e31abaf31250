"""The cl-core command: what Snakemake cannot say or do, and the use of what it has trained."""

import argparse
import inspect
import io
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from cl_core.cli.compare import compare
from cl_core.cli.init import init
from cl_core.cli.listing import TOPICS, listing
from cl_core.cli.models import export, predict, save
from cl_core.cli.new_method import KINDS, new_method
from cl_core.cli.sharing import merge, pack, unpack
from cl_core.cli.stores import forget, migrate, prune, redo, verify
from cl_core.cli.studies import check, debug, status
from cl_core.errors import INTERRUPTED, UserError
from cl_core.garbage import spare_full_collections

Commands = dict[Callable[[argparse.Namespace], None], argparse.ArgumentParser]


def main(words: Sequence[str] | None = None) -> None:
    spare_full_collections()
    parser = make_parser()
    arguments, rest = parser.parse_known_args(words)
    # argparse takes no positional argument after an option, as in `predict RUN --task T TEXT`.
    if rest and (arguments.command is not predict or any(word.startswith("--") for word in rest)):
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    if rest:
        arguments.inputs += rest
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        arguments.command(arguments)
    except (UserError, OSError) as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)


def make_parser() -> argparse.ArgumentParser:
    """A command's docstring is its description, and the first paragraph of that is its line in the overview."""
    parser = argparse.ArgumentParser(prog="cl-core", description="Look after studies, and use what they trained.")
    parser.add_argument(
        "--workflow",
        type=Path,
        default=Path(),
        metavar="DIR",
        help="the study folder, which holds the Snakefile (default: the working directory)",
    )
    choices = parser.add_subparsers(required=True, metavar="COMMAND")
    commands: Commands = {}
    studies = (check, status, debug, prune, redo, verify, forget, migrate, pack, merge)
    for command in (init, listing, new_method, predict, compare, export, save, *studies, unpack):
        name = "list" if command is listing else command.__name__.replace("_", "-")
        description = inspect.getdoc(command) or ""
        commands[command] = choices.add_parser(name, help=description.partition("\n\n")[0], description=description)
        commands[command].set_defaults(command=command)

    commands[init].add_argument("folder", type=Path, metavar="DIR", help="the study folder to create")
    commands[listing].add_argument("topic", nargs="?", choices=TOPICS, help="list only this topic (default: all)")
    commands[new_method].add_argument(
        "folder", type=Path, metavar="NAME", help="the folder to create, whose name also becomes the method's name"
    )
    commands[new_method].add_argument(
        "--kind",
        choices=KINDS,
        required=True,
        help="what to write: a text method, an objective for images, or a drift estimator for images",
    )
    for command in (listing, *studies):
        commands[command].add_argument(
            "--configfile",
            type=Path,
            action="extend",
            nargs="+",
            default=[],
            metavar="FILE",
            help="config files that override config/config.yaml; give the same ones as you give to Snakemake",
        )
        commands[command].add_argument(
            "--config",
            action="extend",
            nargs="+",
            default=[],
            metavar="KEY=VALUE",
            help="top-level keys that override the config files, as with Snakemake's option of this name",
        )
    _add_study_options(commands)
    _add_model_options(commands)
    return parser


def _add_study_options(commands: Commands) -> None:
    commands[check].add_argument(
        "--pictures",
        type=Path,
        metavar="DIR",
        help="also write example images into this folder, as cl-core decodes them",
    )
    commands[status].add_argument(
        "--table", action="store_true", help="also print provisional tables of the runs that have finished"
    )
    for command in (prune, redo, forget):
        commands[command].add_argument(
            "-n", "--dry-run", action="store_true", help="show what would be deleted, and delete nothing"
        )
    commands[prune].add_argument(
        "--abandon", action="store_true", help="also delete the checkpoints that unfinished steps still need"
    )
    commands[redo].add_argument(
        "steps",
        nargs="*",
        metavar="STEP",
        help="a step as `key` or `kind/key`, as a run's run.json lists it, or a kind for all this config's steps of it",
    )
    commands[redo].add_argument(
        "--outdated", action="store_true", help="redo the steps whose code has changed since they were computed"
    )
    for flag, name, subject in (("--task", "tasks", "text tasks"), ("--class", "classes", "classes")):
        commands[forget].add_argument(
            flag,
            dest=name,
            action="extend",
            nargs="+",
            default=[],
            metavar="NAME",
            help=f"the {subject} whose examples are removed",
        )
    commands[verify].add_argument(
        "--mend",
        action="store_true",
        help="move damaged files to the store's .damaged folder, so that Snakemake computes them again",
    )
    commands[debug].add_argument(
        "step", metavar="STEP", help="the step to run, as `key` or `kind/key`; the start of either is enough"
    )
    commands[pack].add_argument("study", metavar="STUDY", help="the name of the study")
    commands[pack].add_argument("file", type=Path, metavar="FILE", help="the zip file to create")
    commands[unpack].add_argument("file", type=Path, metavar="FILE", help="a zip file that `cl-core pack` wrote")
    commands[unpack].add_argument("folder", type=Path, metavar="DIR", help="a new or empty folder to unpack into")
    commands[unpack].add_argument(
        "--run-code",
        action="store_true",
        help="recompute scores with the custom metrics in the pack; this runs its author's Python code",
    )
    commands[merge].add_argument(
        "folder", type=Path, metavar="FOLDER", help="the output folder, store or pack to copy steps from"
    )


def _add_model_options(commands: Commands) -> None:
    for own in (commands[predict], commands[export], commands[save]):
        own.add_argument(
            "run",
            type=Path,
            metavar="RUN",
            help="a run's folder, such as results/runs/STUDY/ORDER/METHOD/seed0, or a saved state",
        )
        own.add_argument(
            "--store", type=Path, metavar="DIR", help="where the store is now, if it has moved since training"
        )
        own.add_argument(
            "--backbone",
            type=Path,
            metavar="DIR",
            help="where the pretrained language model is now, if it has moved since training",
        )
    commands[save].add_argument(
        "--allow-old-data",
        action="store_true",
        help="allow saving a method that keeps real training data, such as a buffer",
    )
    for command in (export, save):
        commands[command].add_argument("folder", type=Path, metavar="DIR", help="a new or empty folder to write into")
    own = commands[predict]
    own.add_argument("inputs", nargs="*", metavar="INPUT", help="texts, or image files and folders of images")
    own.add_argument(
        "--file", type=Path, help="for a text run: a table of inputs, or a .txt file with one input on each line"
    )
    own.add_argument(
        "--step",
        type=int,
        metavar="N",
        help="use the model as it was after task N, counted from 1 (default: the last task)",
    )
    either = own.add_mutually_exclusive_group()
    either.add_argument(
        "--keep",
        type=float,
        metavar="SHARE",
        help="give no label to an input whose best score is low; the threshold is set so that this share of the "
        "inputs that the run was scored on, such as 0.95, would get a label",
    )
    either.add_argument("--top-k", type=int, metavar="K", help="print the K likeliest labels, with their probabilities")
    own.add_argument("--format", choices=["csv", "jsonl"], default="csv", help="the output's format (default: csv)")
    own = commands[compare]
    for name in ("old", "new"):
        own.add_argument(
            name, type=Path, metavar=name.upper(), help=f"the {name} model, as a run's folder or a saved state"
        )
    own.add_argument(
        "--data",
        type=Path,
        required=True,
        metavar="FILE",
        help="the data to compare on: a table of labelled texts, or anything that a data set's `path` accepts",
    )
    own.add_argument("--label", metavar="COLUMN", help="the table's column of labels")
    own.add_argument(
        "--max-drop",
        type=float,
        metavar="POINTS",
        help="exit with an error if the accuracy on any old class falls by more than this many percentage points",
    )
    own.add_argument(
        "--flips", type=Path, metavar="FILE", help="write every input whose answer has changed to this new CSV file"
    )
    for own in (commands[predict], commands[compare]):
        own.add_argument(
            "--task",
            help="the task that the inputs belong to; it is needed if some text tasks have free-text answers, if all "
            "have the same labels, or for images under `scenario: task`",
        )
        own.add_argument("--column", action="append", help="the table's column of inputs; repeat it to join several")
        own.add_argument("--device", default="cpu", help="the device to compute on, such as cuda:0 (default: cpu)")
