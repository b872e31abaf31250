"""Makes a study folder, in which plain Snakemake runs the installed workflow."""

import argparse
import shlex
from pathlib import Path

from cl_core.bundle import BUNDLE, study_folder_files
from cl_core.errors import UserError
from cl_core.files import write_text


def init(arguments: argparse.Namespace) -> None:
    """Create a study folder.

    The folder gets a Snakefile, the quickstart's config, the configs of the papers' studies, and the Snakemake
    profiles. No existing file is overwritten.
    """
    folder = arguments.folder
    configs = (f"config/{x}.yaml" for x in ("config", "papers", "papers_cpu", "mnist"))
    texts = {name: (BUNDLE / name).read_text("utf-8") for name in configs}
    files = {folder / name: text for name, text in (texts | study_folder_files()).items()}
    if taken := next(filter(Path.exists, files), None):
        raise UserError(f"{taken} exists, and nothing is overwritten. Choose a new folder.")
    for file, text in files.items():
        write_text(file, text)
    print(f"Your studies go in {folder / 'config' / 'config.yaml'}. To run the quickstart:\n")
    print(f"  cd {shlex.quote(str(folder))}\n  snakemake all_tables --cores all --resources gpu=4")
