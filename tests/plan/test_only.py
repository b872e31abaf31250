import pytest
from support import ROOT, agenda_of, build, command, plan_of, vision_config

from cl_core import cli
from cl_core.errors import UserError


@pytest.fixture
def config(tmp_path):
    orders = {"two": {"tasks": 2}, "three": {"tasks": 3}}
    tables = {"gain": {"kind": "paired", "baseline": "lwf"}, "chosen": {"kind": "scores", "methods": ["lwf"]}}
    return vision_config(tmp_path, ["lwf", "ldc", "pdr"], orders=orders, seeds=[0, 1], tables=tables)


def test_a_cell_has_the_whole_studys_steps_and_says_that_it_is_a_part(config):
    narrow = config | {"only": {"methods": ["ldc"], "orders": ["two"], "seeds": [1]}}
    assert [(x.method, x.order, x.seed) for x in plan_of(narrow).studies["s"].runs] == [("ldc", "two", 1)]
    assert plan_of(narrow).steps.keys() < plan_of(config).steps.keys()
    assert "1 of 3 methods, 1 of 2 orders, 1 of 2 seeds" in (build(narrow) / "summary.md").read_text()
    assert agenda_of(config).stale == ["s"]


@pytest.mark.parametrize(
    ("only", "message"), [({"methods": ["pdf"]}, "Did you mean 'pdr'"), ({"seeds": [7]}, r"only.seeds\[0\]: unknown")]
)
def test_a_choice_that_no_study_has_is_refused(config, only, message):
    with pytest.raises(UserError, match=message):
        plan_of(config | {"only": only})


def test_list_shows_what_ships_and_what_is_yours(config, capsys):
    command(config, "list")
    shown = capsys.readouterr().out
    for words in ("r_dfcil", "R-DFCIL", "gpt2_tiny", "banking", "cifar100", "zoo", "dissimilar_0", "A table of s."):
        assert words in shown
    cli.main(["--workflow", str(ROOT), "list", "targets", "--configfile", str(ROOT / "config/papers.yaml")])
    assert "pdr_table1" in capsys.readouterr().out
