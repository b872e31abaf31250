"""The package as users install it, away from the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig

from support import ROOT


def run(*command, **options):
    done = subprocess.run(
        list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    )
    assert done.returncode == 0, done.stdout[-5000:]
    return done.stdout


def installed(folder, source):
    """The environment of a new venv that holds cl-core. It borrows the dependencies, but not the checkout."""
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    python = folder / "bin/python"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", source)
    [packages] = folder.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    (folder / "bin/snakemake").write_text(f'#!/bin/sh\nexec "{python}" -m snakemake "$@"\n')
    (folder / "bin/snakemake").chmod(0o755)
    assert run(python, "-c", "import cl_core; print(cl_core.__file__)", cwd="/").startswith(str(packages))
    return os.environ | {"PATH": f"{folder}/bin:/usr/bin:/bin"}


def repository_in(parent):
    """A git repository of the working tree's files."""
    folder = parent / "repository"
    for name in ("src", "config", "workflow", "profiles"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("Snakefile", "pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    for words in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-m", "."],
    ):
        run("git", *words, cwd=folder)
    return folder


def wheel_of(repository):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", repository.parent, repository)
    return next(repository.parent.glob("*.whl"))
