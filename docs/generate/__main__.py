"""Writes the generated pages into docs/reference/."""

import sys
from pathlib import Path

DOCS = Path(__file__).resolve().parents[1]


def main() -> None:
    # Python puts this folder on the path, but the package is imported from the folder above.
    sys.path[0] = str(DOCS)
    from generate import PAGES

    for name, text in {name: page() for name, page in PAGES.items()}.items():
        (DOCS / "reference" / name).write_text(text, encoding="utf-8")
        print(f"Wrote docs/reference/{name}")


if __name__ == "__main__":
    main()
