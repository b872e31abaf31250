"""The generated pages of the manual say what the code says."""

import pytest
from generate import PAGES
from generate.markdown import Undocumented
from generate.source import find
from support import CATALOG, ROOT

from cl_core import cli


@pytest.mark.parametrize("name", PAGES)
def test_the_committed_page_is_current(name):
    committed = (ROOT / "docs" / "reference" / name).read_text(encoding="utf-8")
    assert committed == PAGES[name](), "run .venv/bin/python docs/generate"


def test_a_name_that_is_gone_or_has_no_docstring_stops_the_generator():
    with pytest.raises(Undocumented, match="does not exist"):
        find("cl_core.train.learner.Gone")
    with pytest.raises(Undocumented, match="has no member"):
        find("cl_core.train.learner.Learner").member("gone")
    with pytest.raises(Undocumented, match="has no description"):
        find("cl_core.train.learner.Learner").member("__init__").text()


def test_the_list_of_methods_shows_how_each_is_verified(capsys):
    cli.main(["--workflow", str(ROOT), "list", "methods"])
    rows = {tuple(line.split()[:2]): line for line in capsys.readouterr().out.splitlines()}
    assert "published figure and reference code" in rows["der", "vision"]
    assert "not verified" in rows["pdr", "vision"]
    for family in ("text", "vision"):
        assert all(x.verified in rows[name, family] for name, x in CATALOG.methods_of(family).items())
