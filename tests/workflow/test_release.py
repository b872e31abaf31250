"""The package as users install it, away from the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from importlib.metadata import version
from pathlib import Path
from statistics import fmean

import pytest
import yaml
from packaging.requirements import Requirement
from support import ROOT, read_csv, save_config, text_config

import cl_core.cli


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


@pytest.fixture
def repository(tmp_path):
    """A git repository of the working tree's files."""
    folder = tmp_path / "repository"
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


@pytest.mark.slow
def test_from_a_wheel_and_from_git_a_study_folder_runs_the_quickstart(tmp_path, repository):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, repository)
    sources = {"wheel": next(tmp_path.glob("*.whl")), "git": f"git+file://{repository}"}
    environments = {name: installed(tmp_path / name, source) for name, source in sources.items()}
    shutil.rmtree(repository)
    one_seed = ["--config", "only={seeds: [0]}"]
    for name, env in environments.items():
        study = tmp_path / f"study from {name}"
        run("cl-core", "init", study, env=env, cwd=tmp_path)
        if name == "git":
            # It takes over the long steps, and runs the others itself.
            skipped = shutil.ignore_patterns("evaluate_text")
            shutil.copytree(tmp_path / "study from wheel/results/store", study / "results/store", ignore=skipped)
        output = run("snakemake", "all_tables", "--cores", "all", "--resources", "gpu=4", *one_seed, env=env, cwd=study)
        assert " steps in " in output and len(output.splitlines()) < 80
        assert (study / "results/part/report.html").exists()
        for family, metric, cure in (("text", "ap", "pcgr"), ("vision", "a_last", "pdr")):
            runs = read_csv(study / f"results/part/tables/quickstart_{family}/runs.csv")
            scores = {x: fmean(float(row[metric]) for row in runs if row["method"] == x) for x in (cure, "finetune")}
            assert scores[cure] > scores["finetune"] + 10
        assert "Nothing to be done" in run("snakemake", "--cores", "1", *one_seed, env=env, cwd=study)
    assert "train_decoder" in run("cl-core", "status", "--configfile", "config/papers.yaml", env=env, cwd=study)


def test_a_study_folder_takes_the_default_target_and_profile_and_is_never_overwritten(tmp_path):
    cl_core.cli.main(["init", str(tmp_path)])
    config = save_config(text_config(tmp_path))
    output = run(sys.executable, "-m", "snakemake", "--dry-run", "--configfile", config, cwd=tmp_path)
    assert "Dry run: 8 steps for s." in output and "profiles/default" in output
    with pytest.raises(SystemExit, match="nothing is overwritten"):
        cl_core.cli.main(["init", str(tmp_path)])


def test_snakemake_finds_no_lint(tmp_path):
    assert "Congratulations" in run(ROOT / "bin/snakemake", "--lint", cwd=tmp_path)


def test_the_tests_run_inside_the_declared_ranges_and_the_citation_is_current():
    project = tomllib.loads(Path(ROOT, "pyproject.toml").read_text())["project"]
    for requirement in map(Requirement, [*project["dependencies"], *project["optional-dependencies"]["trackers"]]):
        assert {x.operator for x in requirement.specifier} == {">=", "<"}, requirement
        assert version(requirement.name) in requirement.specifier, requirement
    citation = yaml.safe_load((ROOT / "CITATION.cff").read_text())
    assert (citation["version"], citation["license"]) == (project["version"], project["license"])
