"""Runs the workflow for the Python API."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from cl_core.bundle import BUNDLE
from cl_core.config.load import load_project
from cl_core.errors import UserError
from cl_core.files import temporary_folder
from cl_core.launch.frames import as_json
from cl_core.plan.planner import make_plan

AGAIN = "CL_CORE_COMMAND"
"""What the user typed, for the advice after a failure. bin/snakemake sets it too."""


def call_snakemake(configs: Sequence[Mapping[str, Any] | str | Path], cores: int | str, gpus: int) -> None:
    # In a study folder, its own Snakefile and config/config.yaml count.
    is_study_folder = Path("Snakefile").is_file() and Path("config", "config.yaml").is_file()
    root = Path() if is_study_folder else BUNDLE
    with temporary_folder() as folder:
        files = [_as_file(config, Path(folder, f"config{number}.json")) for number, config in enumerate(configs, 1)]
        # Planned here too, so that a fault in the config is raised with its own message.
        try:
            plan = make_plan(load_project(root, files))
        except UserError as error:
            raise UserError(re.sub(rf"{re.escape(str(folder))}/(\w+/)*", "", str(error))) from None
        options = ["--snakefile", str(root / "Snakefile"), "--cores", str(cores), "--resources", f"gpu={gpus}"]
        options += ["--configfile", *map(str, files)] if files else []
        command, again = [sys.executable, "-m", "snakemake", "all_tables", *options], "the same call of run_studies"
        if subprocess.run(command, check=False, env=os.environ | {AGAIN: again}).returncode:
            raise UserError(
                f"the workflow failed. Its output has the cause, and {plan.config.output / 'logs'} the logs."
            )


def _as_file(config: Mapping[str, Any] | str | Path, file: Path) -> Path:
    if not isinstance(config, Mapping):
        return Path(config)
    values = as_json(config, file.with_suffix(""))
    file.write_text(json.dumps(values, default=str, ensure_ascii=False, indent=1), encoding="utf-8")
    return file
