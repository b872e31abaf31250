"""The package as users install it, away from the checkout."""

import shutil
import sys
import tomllib
from importlib.metadata import version
from pathlib import Path
from statistics import fmean

import pytest
import yaml
from installing import installed, repository_in, run, wheel_of
from packaging.requirements import Requirement
from support import ROOT, read_csv, save_config, text_config

import cl_core.cli


@pytest.mark.slow
def test_from_a_wheel_and_from_git_a_study_folder_runs_the_quickstart(tmp_path):
    repository = repository_in(tmp_path)
    sources = {"wheel": wheel_of(repository), "git": f"git+file://{repository}"}
    environments = {name: installed(tmp_path / name, source) for name, source in sources.items()}
    shutil.rmtree(repository)
    for name, env in environments.items():
        study = tmp_path / f"study from {name}"
        run("cl-core", "init", study, env=env, cwd=tmp_path)
        if name == "git":
            # It takes over the long steps, and runs the others itself.
            skipped = shutil.ignore_patterns("evaluate_text")
            shutil.copytree(tmp_path / "study from wheel/results/store", study / "results/store", ignore=skipped)
        output = run("snakemake", "all_tables", "--cores", "all", "--resources", "gpu=4", env=env, cwd=study)
        assert " steps in " in output and len(output.splitlines()) < 80
        assert (study / "results/report.html").exists()
        for family, metric, cure in (("text", "ap", "pcgr"), ("vision", "a_last", "pdr")):
            runs = read_csv(study / f"results/tables/quickstart_{family}/runs.csv")
            scores = {x: fmean(float(row[metric]) for row in runs if row["method"] == x) for x in (cure, "finetune")}
            assert scores[cure] > scores["finetune"] + 10
        assert "Nothing to be done" in run("snakemake", "--cores", "1", env=env, cwd=study)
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
