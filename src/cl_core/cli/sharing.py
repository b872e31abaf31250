"""The commands that hand a study to someone else."""

import argparse
import re

from cl_core import migrate
from cl_core.cli.arguments import project_of
from cl_core.cli.models import note
from cl_core.errors import UserError
from cl_core.files import temporary_folder
from cl_core.use.sharing import packs
from cl_core.use.sharing.contents import REBUILT
from cl_core.use.sharing.merging import Merging, store_in
from cl_core.use.sharing.packing import pack_study


def pack(arguments: argparse.Namespace) -> None:
    """Write a finished study into a zip file, from which a reviewer can rebuild its tables.

    The pack holds no weights and no inputs. The command says where its code or config could identify you.
    """
    warnings = pack_study(project_of(arguments), arguments.study, arguments.file)
    for warning in warnings:
        note(warning)
    if not warnings:
        print("No training example, absolute path, user name or host name was found in its code or config.")
    size = arguments.file.stat().st_size / 1e6
    print(
        f"Wrote {arguments.file} ({size:,.1f} MB). `cl-core unpack` rebuilds its tables, and its README.md says more."
    )


def unpack(arguments: argparse.Namespace) -> None:
    """Turn a pack into a study folder, and rebuild its tables from the predictions in it."""
    opened = packs.unpack(arguments.file, arguments.folder, arguments.run_code)
    tables = arguments.folder / REBUILT / "tables" / opened.study.name
    print(_printable((tables / "summary.txt").read_text(encoding="utf-8")))
    if (metrics := opened.own_metrics) and not arguments.run_code:
        note(_printable(f"the scores under {', '.join(metrics)} are the author's. Pass --run-code to recompute them."))
    print(f"The tables are in {tables}. {arguments.folder / 'README.md'} says how to train the runs again.")


def merge(arguments: argparse.Namespace) -> None:
    """Copy finished steps from another output folder, store or pack into this config's store.

    Each step is checked first. A step that is damaged, or that conflicts with one of yours, is left out.
    """
    project, folder = project_of(arguments), arguments.folder
    with temporary_folder() as temporary:
        if folder.is_file():
            packs.extract(folder, folder := temporary / "pack")
        theirs, own = store_in(folder), migrate.open_store(project.config.store_folder)
        if own.root.resolve() == theirs.root.resolve():
            raise UserError(f"{arguments.folder} is this config's own store. Name the store to copy from.")
        own.upgrade()
        merging = Merging(own, theirs, project.config.data_folder, [str(package.parent) for package in project.plugins])
        merging.merge()
    for step, problem in merging.refused.items():
        print(_printable(f"{step} {problem}"))
    print(f"Took in {len(merging.taken):,} steps. {len(merging.same):,} were here already.")
    if merging.refused:
        raise UserError(
            f"the {len(merging.refused):,} steps above were left out, with {len(merging.stranded):,} that depend on "
            "them. Your own steps are unchanged, and Snakemake will compute what is missing. A conflict can arise "
            "when the same step was computed on two devices that round differently."
        )


def _printable(text: str) -> str:
    """A stranger's text must not steer the terminal."""
    return re.sub(r"[\0-\t\v-\x1f\x7f-\x9f]", " ", text)
