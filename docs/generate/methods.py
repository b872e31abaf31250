"""methods.md: every shipped method, drift estimator and classifier, from config/methods.yaml."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from cl_core.bundle import BUNDLE
from cl_core.config.catalog import Catalog, Part, ShippedMethod
from cl_core.config.families import families
from cl_core.config.load import load_project
from generate.config import group_heading
from generate.markdown import anchor, described, document, item

SECTIONS = {"text": "Text", "vision": "Images"}
ROLES = {"drift": "Drift estimator", "classifier": "Classifier"}
OWN = "cl-core's own"
"""The `doc` of a method that no paper describes says this, unless the method is a usual baseline."""
UNVERIFIED = "not verified against anything outside cl-core's own tests"
LEVELS = {
    "published figure and reference code": "Published figures and reference code",
    "published figure": "Published figures only",
    "reference code": "Reference code only",
    "not verified": "Nothing outside cl-core's own tests",
}
"""The values of `ShippedMethod.verified`, each with its row in the overview."""

INTRODUCTION = """
This page has an entry for every method that ships with cl-core. List a method in a study by the name in its heading.
A setting's default stands in brackets after its name. What a method overrides under a recipe also holds under the
recipes that are based on that one.

Where cl-core departs from a paper, the pages on
[the baselines](../explanation/baselines.md), [PCGR](../explanation/pcgr.md) and [PDR](../explanation/pdr.md) say how
and why.
"""
VERIFICATION = """
A method can be verified against two things outside cl-core. It matches *published figures* if it has reproduced scores
that a paper prints. It matches *reference code* if it computes the same losses and gradients as that code, given the
same weights and batches. Some checks cover only part of a method, and its entry then says so.
"""
OPENINGS = {
    "text": "A text method trains a language model on one task after another, unless its entry says otherwise.",
    "vision": """
An image method has three parts. Its *objective* trains the encoder and the head. Its
[drift estimator](#drift-estimators) corrects the stored prototypes after the encoder has changed. Its
[classifier](#classifiers) turns features into a class at test time. A variant can combine them anew, as in
`{base: pass, drift: pdr}`. The setting `objective` takes the name of any method that has an objective of its own.
""",
    "drift": "Choose one with the setting `drift`. It has an effect only if the method stores prototypes.",
    "classifier": "Choose one with the setting `classifier`.",
}


def page() -> str:
    return document("Methods", "config/methods.yaml", _sections(load_project(BUNDLE).catalog))


def _sections(catalog: Catalog) -> Iterator[str]:
    yield from (INTRODUCTION, "## Verification", VERIFICATION, _overview(catalog))
    for family, title in SECTIONS.items():
        always = _groups(family, (x.group for x in families()[family].always_read if x.group != "resources"))
        yield from (f"## {title}", OPENINGS[family], f"These groups of settings are common to all of them: {always}.")
        for name in catalog.methods_of(family):
            yield from _method(catalog, family, name)
    for role, title in ROLES.items():
        yield from (f"## {title}s", OPENINGS[role])
        for name, part in catalog.parts_of("vision")[role].items():
            yield from (f"### {title} `{name}`", described(f"{role} {name}", part.doc))
            yield f"It also reads these groups of settings: {_groups('vision', part.uses)}." * bool(part.uses)
            yield _declared([part])


def _overview(catalog: Catalog) -> str:
    rows = [["Verified against", *SECTIONS.values()], ["---"] * (len(SECTIONS) + 1)]
    for level, title in LEVELS.items():
        rows.append([title])
        for family in SECTIONS:
            methods = catalog.methods_of(family)
            links = [_link(catalog, family, name) for name, x in methods.items() if x.verified == level]
            rows[-1].append(f"**{len(links)} of {len(methods)}**" + f": {', '.join(links)}" * bool(links))
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _method(catalog: Catalog, family: str, name: str) -> Iterator[str]:
    method, chosen = catalog.methods_of(family)[name], _chosen_parts(catalog, family, name)
    parts = [catalog.parts_of(family)[role][choice] for role, choice in chosen.items()]
    facts = {"Source": _source(method)}
    if method.base:
        facts["Based on"] = f"{_link(catalog, family, method.base)}, whose settings it inherits"
    for role in (role for role in ROLES if role in chosen):
        facts[ROLES[role]] = f"[`{chosen[role]}`]({anchor(f'{ROLES[role]} {chosen[role]}')})"
    if groups := _groups(family, (group for part in parts for group in part.uses)):
        facts["Shared groups of settings"] = groups
    facts["Verification"] = _verification(method)
    yield f"### {_heading(catalog, family, name)}"
    yield f"**{method.name or name}.** {described(name, method.doc)}"
    yield "".join(f"- {label}: {fact}.\n" for label, fact in facts.items())
    if declared := _declared(parts):
        yield from ("Its own settings:", declared)
    overridden = {"Under every recipe": {key: x for key, x in method.settings.items() if key not in chosen}}
    overridden |= {f"Under `{recipe}`": x for recipe, x in method.recipes.items()}
    if lines := "".join(f"- {where}: {_values(values)}\n" for where, values in overridden.items() if values):
        yield from ("The settings that it overrides:", lines)


def _chosen_parts(catalog: Catalog, family: str, name: str) -> dict[str, str]:
    """For each role, the name of the part that fills it."""
    method, role, others = catalog.methods_of(family)[name], families()[family].role, families()[family].other_roles
    chosen = _chosen_parts(catalog, family, method.base) if method.base else {role: name, **others}
    return (
        chosen | ({role: name} if method.part else {}) | {x: method.settings[x] for x in chosen if x in method.settings}
    )


def _source(method: ShippedMethod) -> str:
    return method.paper or (f"no paper, since it is {OWN}" if OWN in method.doc else "a usual baseline, with no paper")


def _verification(method: ShippedMethod) -> str:
    checks = [f"it reproduces {method.matches_figure}"] if method.matches_figure else []
    checks += [f"it matches the reference code ({method.matches_code})"] if method.matches_code else []
    return "; ".join(checks) or UNVERIFIED


def _declared(parts: Iterable[Part]) -> str:
    return "".join(dict.fromkeys(item(key, x.doc, x.default) for part in parts for key, x in part.declares.items()))


def _groups(family: str, groups: Iterable[str]) -> str:
    return ", ".join(f"[`{x}`](config.md{anchor(group_heading(family, x))})" for x in dict.fromkeys(groups))


def _heading(catalog: Catalog, family: str, name: str) -> str:
    return f"`{name}`" + " (images)" * (family != "text" and name in catalog.methods_of("text"))


def _link(catalog: Catalog, family: str, name: str) -> str:
    return f"[`{name}`]({anchor(_heading(catalog, family, name))})"


def _values(values: Mapping[str, Any]) -> str:
    def shown(value: Any) -> str:
        return f"[{', '.join(map(shown, value))}]" if isinstance(value, list) else "null" if value is None else value

    return ", ".join(f"`{key}: {shown(value)}`" for key, value in values.items())
