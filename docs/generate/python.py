"""python.md: the public Python API."""

from collections.abc import Iterator

from cl_core import api
from generate.markdown import document
from generate.source import find

INTRODUCTION = """
`cl_core.api` lets a script or a notebook run studies, read their tables and use the models that they trained. Import
every name on this page from that module. To write a method of your own, see the
[plug-in interface](plug-in-interface.md) instead.

```python
from cl_core.api import load_predictor, load_scores

runs = load_scores("tickets", table="runs")
predictor = load_predictor("results/runs/tickets/forward/pcgr/seed0")
print(predictor.predict(["my card was stolen"], task="triage"))
```
"""


def page() -> str:
    return document("Python API", "the docstrings in src/cl_core/api.py and use/predictor.py", _sections())


def _sections() -> Iterator[str]:
    yield INTRODUCTION
    for name in sorted(api.__all__, key=lambda name: name[0].isupper()):
        definition = find(f"cl_core.api.{name}")
        yield from (f"## `{name}`", definition.text())
        for member in definition.members.values():
            if not member.name.startswith("_"):
                yield from (f"### `{name}.{member.name}`", member.text())
