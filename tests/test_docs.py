"""The manual names only what there is."""

import inspect
import re
from pkgutil import resolve_name

import pytest
from support import CATALOG, ROOT

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{file}#{anchor}"


def test_every_name_for_plug_ins_exists():
    section = (ROOT / "docs" / "plug-ins.md").read_text().partition("## Names")[2].partition("\n## ")[0]
    entries = re.findall(r"^- (`cl_core.*(?:\n  .*)*)", section, re.MULTILINE)
    assert len(entries) > 10
    for entry in entries:
        named = [resolve_name(name) for name in re.findall(r"`(cl_core[\w.]+)", entry)]
        owners = [x for owner in named for x in getattr(owner, "__mro__", [owner])]
        code = "".join(inspect.getsource(inspect.getmodule(x)) for x in owners if x.__module__.startswith("cl_core"))
        for name in re.findall(r"`(\w+)(?:\([^`]*\))?`", entry):
            assert re.search(rf"\b{name}\b", code), f"{name} in {entry[:50]}"


def test_one_page_says_how_each_method_has_been_checked():
    section = (ROOT / "docs" / "reproduced.md").read_text().partition("## Every shipped method")[2]
    rows = [line.split("|") for line in section.splitlines() if line.startswith("|")]
    for column, family in ((2, "text"), (3, "vision")):
        assert sorted(x for row in rows for x in re.findall(r"`(\w+)`", row[column])) == sorted(
            CATALOG.methods_of(family)
        )
