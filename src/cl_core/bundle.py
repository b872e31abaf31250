"""Where the workflow, its configs and its profiles lie: inside an installed wheel, or around a checkout's source."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
IS_CHECKOUT = not (_PACKAGE / "bundled").is_dir()
BUNDLE = _PACKAGE.parent.parent if IS_CHECKOUT else _PACKAGE / "bundled"
SNAKEFILE = BUNDLE / "Snakefile"
COMMAND = "bin/cl-core" if IS_CHECKOUT else "cl-core"


def shipped_config(root: Path) -> Path:
    """A checkout at `root` has its own catalog. A study folder takes the package's."""
    has_own = all((root / "config" / name).is_file() for name in ("methods.yaml", "downloads.yaml"))
    return (root if has_own else BUNDLE) / "config"
