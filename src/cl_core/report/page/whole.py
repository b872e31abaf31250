"""report.html: the studies' sections in one self-contained page."""

from collections.abc import Sequence
from pathlib import Path

import jinja2
from markupsafe import Markup

from cl_core.files import write_text


def template(name: str) -> jinja2.Template:
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    return environment.get_template(name)


def section_file(root: Path, study: str) -> Path:
    return root / ".workflow" / "sections" / f"{study}.html"


def write_page(page: str, studies: Sequence[str]) -> None:
    write_text(Path(page), _page(Path(page).parent, studies))


def is_page_current(root: Path, studies: Sequence[str]) -> bool:
    """Given that the studies' own tables are."""
    page = root / "report.html"
    return page.is_file() and page.read_bytes() == _page(root, studies).encode()


def _page(root: Path, studies: Sequence[str]) -> str:
    # The sections were escaped when they were rendered.
    texts = {study: section_file(root, study).read_text(encoding="utf-8") for study in studies}
    sections = {study: [Markup(x) for x in text.partition("<!-- details -->")[::2]] for study, text in texts.items()}
    return template("page.html").render(sections=sections)
