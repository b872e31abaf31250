"""Sphinx's settings. The pages are plain Markdown, so the navigation comes from the lists in index.md."""

import re

from docutils import nodes
from latex2mathml.converter import convert
from sphinx.application import Sphinx
from sphinx.writers.html5 import HTML5Translator

project = html_title = "cl-core"
extensions = ["myst_parser"]
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
smartquotes = False
html_theme = "furo"
html_show_copyright = html_copy_source = False
# Browsers draw MathML themselves, so the site needs no script from another host.
html_math_renderer = "mathml"


def add_navigation(app: Sphinx, page: str, source: list[str]) -> None:
    for section in source[0].split("\n## ")[1:] if page == "index" else ():
        entries = "\n".join(f"{title} <{file}>" for title, file in re.findall(r"\[(.*)\]\((.*)\.md\)", section))
        source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {section.splitlines()[0]}\n\n{entries}\n```\n"


def write_math(page: HTML5Translator, node: nodes.Element) -> None:
    if isinstance(node, nodes.math_block):
        page.body.append(f'<p style="overflow: auto hidden">{convert(node.astext(), display="block")}</p>')
    else:
        page.body.append(convert(node.astext()))
    raise nodes.SkipNode


def setup(app: Sphinx) -> None:
    app.connect("source-read", add_navigation)
    app.add_html_math_renderer("mathml", (write_math, None), (write_math, None))
