"""The cl-core command: what Snakemake cannot say or do, and the use of what it has trained."""

import argparse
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

Commands = dict[Callable[[argparse.Namespace], None], argparse.ArgumentParser]


def main(words: Sequence[str] | None = None) -> None:
    parser = _parser()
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


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="cl-core", description="Look after studies, and use what they trained.")
    parser.add_argument("--workflow", type=Path, default=Path(), help="the folder with the Snakefile (default: here)")
    choices = parser.add_subparsers(required=True, metavar="COMMAND")
    commands: Commands = {}
    studies = (check, status, debug, prune, redo, verify, forget, migrate, pack, merge)
    for command in (init, listing, new_method, predict, compare, export, save, *studies, unpack):
        name = "list" if command is listing else command.__name__.replace("_", "-")
        commands[command] = choices.add_parser(name, help=command.__doc__, description=command.__doc__)
        commands[command].set_defaults(command=command)

    commands[init].add_argument("folder", type=Path, metavar="DIR")

    commands[listing].add_argument("topic", nargs="?", choices=TOPICS, help="only this")
    commands[new_method].add_argument("folder", type=Path, metavar="NAME", help="the method's name, and its folder")
    commands[new_method].add_argument(
        "--kind", choices=KINDS, required=True, help="`objective` and `drift` are for images"
    )
    for command in (listing, *studies):
        commands[command].add_argument(
            "--configfile", type=Path, action="extend", nargs="+", default=[], help="as for Snakemake"
        )
        commands[command].add_argument(
            "--config", action="extend", nargs="+", default=[], metavar="KEY=VALUE", help="as for Snakemake"
        )
    commands[check].add_argument("--pictures", type=Path, metavar="DIR", help="also write decoded images there")
    commands[status].add_argument("--table", action="store_true", help="also print tables of the finished runs")
    for command in (prune, redo, forget):
        commands[command].add_argument("-n", "--dry-run", action="store_true", help="only say what would be deleted")
    commands[prune].add_argument("--abandon", action="store_true", help="also those that unfinished steps wait for")
    commands[redo].add_argument("steps", nargs="*", metavar="STEP", help="a key or kind/key as in run.json, or a kind")
    commands[redo].add_argument("--outdated", action="store_true", help="the steps whose code has changed since")
    for flag, name in (("--task", "tasks"), ("--class", "classes")):
        commands[forget].add_argument(flag, dest=name, action="extend", nargs="+", default=[], metavar="NAME")
    commands[verify].add_argument("--mend", action="store_true", help="set damaged files aside, to be made again")

    commands[debug].add_argument("step", metavar="STEP", help="a key or kind/key, or the start of one")
    commands[pack].add_argument("study", metavar="STUDY")
    commands[pack].add_argument("file", type=Path, metavar="FILE", help="a new zip file")
    commands[unpack].add_argument("file", type=Path, metavar="FILE")
    commands[unpack].add_argument("folder", type=Path, metavar="DIR", help="a new or empty folder")
    commands[unpack].add_argument("--run-code", action="store_true", help="run the metrics that came with the pack")
    commands[merge].add_argument("folder", type=Path, metavar="FOLDER", help="an output folder, a store or a pack")
    _add_model_options(commands)
    return parser


def _add_model_options(commands: Commands) -> None:
    for own in (commands[predict], commands[export], commands[save]):
        own.add_argument("run", type=Path, metavar="RUN", help="such as results/runs/STUDY/ORDER/METHOD/seed0")
        own.add_argument("--store", type=Path, help="the store, if it has moved")
        own.add_argument("--backbone", type=Path, help="the pretrained language model's folder, if it has moved")
    commands[save].add_argument(
        "--allow-old-data", action="store_true", help="also keep any training data that the model holds"
    )
    for command in (export, save):
        commands[command].add_argument("folder", type=Path, metavar="DIR", help="a new or empty folder")
    own = commands[predict]
    own.add_argument("inputs", nargs="*", metavar="INPUT", help="texts, or image files and folders")
    own.add_argument("--file", type=Path, help="text: a table of inputs, or a .txt file with one per line")
    own.add_argument("--step", type=int, metavar="N", help="use the model after task N (default: the last)")
    either = own.add_mutually_exclusive_group()
    either.add_argument(
        "--keep", type=float, metavar="SHARE", help="label only what scores as well as this share of the known inputs"
    )
    either.add_argument("--top-k", type=int, metavar="K", help="print the K likeliest labels, with their probabilities")
    own.add_argument("--format", choices=["csv", "jsonl"], default="csv", help="of the output (default: csv)")
    own = commands[compare]
    for name in ("old", "new"):
        own.add_argument(name, type=Path, metavar=name.upper(), help="a run's folder, or a saved state")
    own.add_argument("--data", type=Path, required=True, metavar="FILE", help="a labelled table, or a set of images")
    own.add_argument("--label", metavar="COLUMN", help="the table's column of labels")
    own.add_argument("--max-drop", type=float, metavar="POINTS", help="fail if an old class falls by more than this")
    own.add_argument("--flips", type=Path, metavar="FILE", help="write all flipped answers as CSV")
    for own in (commands[predict], commands[compare]):
        own.add_argument("--task", help="the task, where the labels do not tell, or for images in `scenario: task`")
        own.add_argument("--column", action="append", help="the table's column of inputs; repeat it to join several")
        own.add_argument("--device", default="cpu", help="such as cuda:0 (default: cpu)")
