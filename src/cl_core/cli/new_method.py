"""Writes a plug-in that works as it is, to be edited into the user's own method."""

import argparse
import keyword
import shlex
import sys
from importlib.resources import files
from importlib.util import find_spec

import jinja2

from cl_core.bundle import BUNDLE, command
from cl_core.config.load import load_project
from cl_core.errors import UserError
from cl_core.files import new_folder

KINDS = {"text": "finetune", "objective": "finetune", "drift": "ncm"}
"""Each with the shipped method that it equals while its weight is zero."""


def new_method(arguments: argparse.Namespace) -> None:
    """Create a working plug-in that you can edit into your own method.

    The new folder holds the method's class, its methods.yaml, a small study and a test.
    """
    folder, kind = arguments.folder, arguments.kind
    name, methods = folder.name, load_project(BUNDLE).catalog.methods
    if not (name.isidentifier() and name.isascii() and name[0].isalpha()) or keyword.iskeyword(name):
        raise UserError(f"Python cannot import a package named {name!r}. Use letters, digits and _, as in my_method.")
    if not folder.exists() and (find_spec(name) or any(name in section for section in methods.values())):
        raise UserError(f"{name!r} is the name of a shipped method or of a Python module. Choose another.")
    values = {"name": name, "kind": kind, "rival": KINDS[kind], "folder": str(folder.absolute())}
    values["cls"] = f"{name.title().replace('_', '')}{kind.capitalize()}Method".replace("DriftMethod", "Drift")
    templates = {"method.py": f"{kind}.py", "methods.yaml": "methods.yaml", "study.yaml": "study.yaml"}
    with new_folder(folder) as draft:
        (draft / "__init__.py").touch()
        for file, template in (templates | {f"test_{name}.py": "test.py"}).items():
            source = files("cl_core.cli").joinpath("templates", f"{template}.jinja").read_text(encoding="utf-8")
            text = jinja2.Template(source, trim_blocks=True, keep_trailing_newline=True).render(values)
            (draft / file).write_text(text, encoding="utf-8")
    print(f"Wrote {folder}. Put your idea into {folder / 'method.py'}, and its settings into methods.yaml beside it.\n")
    print(f"  {shlex.join([sys.executable, '-m', 'pytest', str(folder)])}")
    print(f"  {command('snakemake')} all_tables --cores all --configfile {shlex.quote(str(folder / 'study.yaml'))}")
