"""Makes a study folder, in which plain Snakemake runs the installed workflow."""

import argparse
import shlex
from pathlib import Path

from cl_core.bundle import BUNDLE
from cl_core.errors import UserError
from cl_core.files import write_text

SNAKEFILE = """\
# The rules come from the installed cl-core, so upgrading it upgrades them.
from cl_core.bundle import SNAKEFILE


include: SNAKEFILE


rule default:
    default_target: True
    localrule: True
    input:
        rules.all_tables.input,
"""


def init(arguments: argparse.Namespace) -> None:
    """Make a study folder, with the quickstart, the papers' studies and the profiles."""
    folder = arguments.folder
    copied = [
        *(BUNDLE / "config" / f"{x}.yaml" for x in ("config", "papers", "mnist")),
        *BUNDLE.glob("profiles/*/*.yaml"),
    ]
    files = {folder / file.relative_to(BUNDLE): file.read_text(encoding="utf-8") for file in copied}
    files[folder / "Snakefile"] = SNAKEFILE
    if taken := next(filter(Path.exists, files), None):
        raise UserError(f"{taken} exists, and nothing is overwritten. Choose a new folder.")
    for file, text in files.items():
        write_text(file, text)
    print(f"Your studies go in {folder / 'config' / 'config.yaml'}. To run the quickstart:\n")
    print(f"  cd {shlex.quote(str(folder))}\n  snakemake all_tables --cores all --resources gpu=4")
