"""Reads YAML so that every scalar stays the text it was typed as, and remembers each key's line.

YAML 1.1 would turn the labels `007` and `no` into 7 and False, and leave `5e-5` a string. Here the typed models
convert text where they expect a number.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from cl_core.errors import ConfigError, KeyPath, UserError

MAX_NODES = 1_000_000


@dataclass
class Document:
    """Config values, laid over each other, and where each came from."""

    values: dict[str, Any] = field(default_factory=dict)
    places: dict[KeyPath, str] = field(default_factory=dict)

    def lay_over(self, other: "Document") -> None:
        self.values = _merged(self.values, other.values)
        self.places.update(other.places)

    def place_of(self, path: KeyPath) -> str | None:
        """The file and line of `path`, or of the nearest key above it."""
        return next((self.places[path[:n]] for n in range(len(path), 0, -1) if path[:n] in self.places), None)


def read_document(file: Path, is_shipped: bool = False) -> Document:
    try:
        return parse_document(file.read_bytes(), str(file), is_shipped)
    except OSError as error:
        raise UserError(f"{file}: cannot read this config file ({error.strerror}).") from None


def parse_document(source: bytes | str, name: str, is_shipped: bool = False, list_key: str | None = None) -> Document:
    """With a `list_key`, the top level may be a list, which then lies under that key."""
    document = Document()

    def convert(node: yaml.Node, path: KeyPath) -> Any:
        if len(document.places) > MAX_NODES or len(path) > 50:
            raise UserError(f"{name}: an alias refers to itself or expands without end. Remove it.")
        if isinstance(node, yaml.ScalarNode):
            return None if node.tag.endswith(":null") else node.value
        if isinstance(node, yaml.SequenceNode):
            return [placed(item, item, (*path, index)) for index, item in enumerate(node.value)]
        inherited: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, value in node.value:
            where = f"{name}:{key.start_mark.line + 1}"
            if not isinstance(key, yaml.ScalarNode):
                raise UserError(f"{where}: a key must be plain text. Put it in quotes.")
            if key.tag.endswith(":merge"):
                for parent in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    if not isinstance(parent, yaml.MappingNode):
                        raise UserError(f"{where}: << must refer to a mapping.")
                    inherited = convert(parent, path) | inherited
            elif key.value in own:
                raise UserError(f"{where}: the key {key.value!r} appears twice. Remove or rename one.")
            else:
                own[key.value] = placed(key, value, (*path, key.value))
        return inherited | own

    def placed(anchor: yaml.Node, node: yaml.Node, path: KeyPath) -> Any:
        document.places[path] = f"{name}:{anchor.start_mark.line + 1}"
        return convert(node, path)

    try:
        # The loader in C is ten times as fast. The other says better what is wrong, and survives any nesting.
        root = yaml.compose(source, Loader=yaml.CSafeLoader if is_shipped else yaml.SafeLoader)
    except RecursionError:
        raise UserError(f"{name}: this YAML is nested too deeply. Flatten it.") from None
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{name}:{mark.line + 1}" if mark else name
        raise UserError(f"{place}: this is not valid YAML ({getattr(error, 'problem', error)}). Correct it.") from None
    if list_key and isinstance(root, yaml.SequenceNode):
        document.values = {list_key: convert(root, (list_key,))}
        return document
    if root is not None and not isinstance(root, yaml.MappingNode):
        wanted = "a list of examples" if list_key else "a mapping of keys such as `run:` and `studies:`"
        raise UserError(f"{name}: the top level must be {wanted}.")
    document.values = convert(root, ()) if root else {}
    return document


def _merged(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    """Merge mappings and replace lists, as Snakemake does."""
    merged = dict(under)
    for key, value in over.items():
        both_mappings = isinstance(value, dict) and isinstance(under.get(key), dict)
        merged[key] = _merged(under[key], value) if both_mappings else value
    return merged


@contextmanager
def located(document: Document) -> Iterator[None]:
    """Put the file and line in front of any ConfigError."""
    try:
        yield
    except ConfigError as error:
        place = document.place_of(error.path)
        raise UserError(f"{place}: {error}" if place else str(error)) from None


def check_for_snakemake(file: Path) -> None:
    """Snakemake opens a --configfile first, as UTF-8 and with YAML's own types."""
    read_document(file)
    try:
        loader = yaml.SafeLoader(file.read_text(encoding="utf-8"))
    except (UnicodeDecodeError, yaml.YAMLError):
        raise UserError(f"{file}: Snakemake reads a config only as UTF-8. Save it as that.") from None
    nodes = [loader.get_single_node()]
    while nodes:
        if isinstance(node := nodes.pop(), yaml.MappingNode):
            nodes += [
                x for key, value in node.value for x in (key, value) if x is value or key.value not in ("<<", "=")
            ]
        elif isinstance(node, yaml.SequenceNode):
            nodes += node.value
        elif node:
            try:
                loader.construct_object(node)
            except (yaml.YAMLError, ValueError):
                place = f"{file}:{node.start_mark.line + 1}"
                raise UserError(f"{place}: YAML gives {node.value!r} a meaning of its own. Put it in quotes.") from None


if __name__ == "__main__":
    try:
        for argument in sys.argv[1:]:
            check_for_snakemake(Path(argument))
    except UserError as fault:
        sys.exit(f"Error: {fault}")
