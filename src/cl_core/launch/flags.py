"""Stops a command of which Snakemake, or its Slurm plug-in, would drop or refuse a part."""

import io
import re
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, redirect_stderr
from pathlib import Path
from typing import Any

from cl_core.errors import UserError

FLAGS = {"config": (r"--config(=.*)?|-C.*", "a=1 b=2"), "configfile": (r"--configf\w*(=.*)?", "a.yaml b.yaml")}


def check_command(words: Sequence[str], profiles: Mapping[Path, Mapping[str, Any]]) -> None:
    for name, (spellings, items) in FLAGS.items():
        given = sum(bool(re.fullmatch(spellings, word)) for word in words)
        if given > 1:
            raise UserError(f"Snakemake keeps only the last --{name}. Give it once, as in `--{name} {items}`.")
        holders = [str(file) for file, keys in profiles.items() if keys.get(name) or keys.get(f"{name}s")]
        if given + len(holders) > 1:
            places = " and ".join(holders + ["the command line"] * given)
            raise UserError(f"{places} each give `{name}`, and Snakemake keeps only one. Move it all to one of them.")
    settings = [*words, *(str(value) for keys in profiles.values() for value in keys.values())]
    if model := next(filter(None, (re.search(r"gpu_model=['\"]*(\w[\w.]*-[\w.-]+)", x) for x in settings)), None):
        raise UserError(
            f"Snakemake's Slurm plug-in refuses the hyphen in the gpu_model {model[1]}. Choose those cards by their "
            "`slurm_partition`, or by a feature of their nodes with `constraint`. `sinfo -o '%P %G %f'` lists both."
        )


def profiles_of(words: Sequence[str]) -> dict[Path, Mapping[str, Any]]:
    """The files that Snakemake reads for this command, each with its keys."""
    from snakemake.cli import parse_args
    from snakemake.profiles import ProfileConfigFileParser

    with redirect_stderr(io.StringIO()):
        files = parse_args(list(words))[0]._default_config_files
    with ExitStack() as stack:
        return {Path(x): ProfileConfigFileParser().parse(stack.enter_context(Path(x).open())) for x in files}
