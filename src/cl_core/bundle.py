"""Where the workflow, its configs and its profiles lie: inside an installed wheel, or around a checkout's source."""

import shlex
import shutil
import sys
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
IS_CHECKOUT = not (_PACKAGE / "bundled").is_dir()
BUNDLE = _PACKAGE.parent.parent if IS_CHECKOUT else _PACKAGE / "bundled"
SNAKEFILE = BUNDLE / "Snakefile"
_INCLUDING = """\
# The rules come from the installed cl-core, so upgrading it upgrades them.
from cl_core.bundle import SNAKEFILE


include: SNAKEFILE


rule default:
    default_target: True
    localrule: True
    input:
        rules.all_tables.input,
"""


def command(name: str) -> str:
    """As it can be typed in the working directory."""
    if not IS_CHECKOUT:
        return name
    if Path().resolve() == BUNDLE:
        return f"bin/{name}"
    # A study folder has its own config, which the checkout's scripts would pass over.
    program = Path(sys.executable).with_name(name) if Path("Snakefile").is_file() else BUNDLE / "bin" / name
    return name if shutil.which(name) == str(program) else shlex.quote(str(program))


COMMAND = command("cl-core")


def shipped_config(root: Path) -> Path:
    """A checkout at `root` has its own catalog. A study folder takes the package's."""
    has_own = all((root / "config" / name).is_file() for name in ("methods.yaml", "downloads.yaml"))
    return (root if has_own else BUNDLE) / "config"


def study_folder_files() -> dict[str, str]:
    """What plain Snakemake needs there, beside a config."""
    profiles = {str(x.relative_to(BUNDLE)): x.read_text(encoding="utf-8") for x in BUNDLE.glob("profiles/*/*.yaml")}
    return profiles | {"Snakefile": _INCLUDING}
