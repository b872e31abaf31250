"""report.html: the studies' sections in one self-contained page."""

from pathlib import Path

import jinja2
from markupsafe import Markup

from cl_core.runtime.files import read_json, write_text


def template(name: str) -> jinja2.Template:
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    return environment.get_template(name)


def section_file(output: Path, study: str) -> Path:
    return output / ".workflow" / "sections" / f"{study}.html"


def write_page(page: str, listed_studies: str) -> None:
    output = Path(page).parent
    studies = read_json(Path(listed_studies))["studies"]
    # The sections were escaped when they were rendered.
    sections = {x: Markup(section_file(output, x).read_text(encoding="utf-8")) for x in studies}
    write_text(Path(page), template("page.html").render(sections=sections))
