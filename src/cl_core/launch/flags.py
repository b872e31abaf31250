"""What a Snakemake command asks for, and whether Snakemake or its Slurm plug-in would drop or refuse a part of it."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cl_core.errors import UserError

FLAGS = {"config": (r"--config(=.*)?|-C.*", "a=1 b=2"), "configfile": (r"--configf\w*(=.*)?", "a.yaml b.yaml")}


@dataclass(frozen=True)
class CommandOptions:
    targets: Collection[str] = ()
    forced: Collection[str] = ()
    forces_all: bool = False
    draws: bool = False
    """It asks for a graph, which shows the finished steps too."""
    touches: bool = False
    profiles: Mapping[Path, Mapping[str, Any]] = field(default_factory=dict)
    """The files that Snakemake reads for it, each with its keys."""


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
