"""The config that a command's arguments name."""

import argparse
import json
from pathlib import Path

from cl_core.config.load import Project, load_project
from cl_core.config.yaml_file import parse_document, read_document
from cl_core.errors import UserError
from cl_core.launch.flags import check_command
from cl_core.launch.workarounds import options_of


def project_of(arguments: argparse.Namespace) -> Project:
    overrides: dict[str, object] = {}
    files, entries = _with_default_profile(arguments)
    for entry in entries:
        key, equals, value = entry.partition("=")
        if not equals:
            raise UserError(f"--config takes KEY=VALUE, and {entry!r} has no =.")
        overrides |= parse_document(f"{json.dumps(key)}: {value}", "--config").values
    return load_project(arguments.workflow, files, overrides)


def _with_default_profile(arguments: argparse.Namespace) -> tuple[list[Path], list[str]]:
    """Every run reads that profile, so a command that passed it over would look at another store."""
    file = arguments.workflow / "profiles" / "default" / "config.yaml"
    if not file.is_file() or not any(key.startswith("config") for key in read_document(file).values):
        return arguments.configfile, arguments.config
    profiles = options_of(["--workflow-profile", str(file)]).profiles
    check_command(["--config"] * bool(arguments.config) + ["--configfile"] * bool(arguments.configfile), profiles)
    keys = profiles[file]
    files, entries = (keys.get(name) or keys.get(f"{name}s") or [] for name in ("configfile", "config"))
    files, entries = ([x] if isinstance(x, str) else x for x in (files, entries))
    return arguments.configfile or list(map(Path, files)), arguments.config or entries
