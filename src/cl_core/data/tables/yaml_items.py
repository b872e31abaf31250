"""The examples in a YAML file, which may be Rasa's."""

import re
from collections.abc import Iterator
from typing import Any

from cl_core.config.yaml_file import Document
from cl_core.errors import UserError

ENTITY = re.compile(r"\[([^\[\]]+)\](?:\([^:)]+(?::[^)]+)?\)|\{[^}]+\}|\[\s*\{.*?\}\s*\])")
"""As in `[Lyon](city)`, `[Lyon]{"entity": "city"}`, or a list of such braces."""


def is_rasa(value: Any) -> bool:
    blocks = value.get("nlu") if isinstance(value, dict) else None
    return isinstance(blocks, list) and any(isinstance(x, dict) and "examples" in x for x in blocks)


def rasa_items(document: Document) -> Iterator[tuple[str, dict[str, Any]]]:
    """Those of its intents. Synonyms, regexes and lookups have `examples` too, which are no messages."""
    for at, block in enumerate(document.values["nlu"]):
        place = f"{document.place_of(('nlu', at, 'examples'))}"
        if not isinstance(block, dict) or not block.keys() & {"intent", "synonym", "regex", "lookup"}:
            raise UserError(f"{place}: an entry of `nlu` needs `intent`, `synonym`, `regex` or `lookup`. Add one.")
        for number, text in enumerate(_texts(place, block.get("examples")) if "intent" in block else (), start=1):
            yield f"{place}, example {number}", {"text": ENTITY.sub(r"\1", text), "intent": block["intent"]}


def _texts(place: str, examples: Any) -> Iterator[str]:
    if isinstance(examples, list):
        for example in examples:
            if not isinstance(text := example.get("text") if isinstance(example, dict) else example, str):
                raise UserError(f"{place}: {example!r:.60} is not text. Write `examples: |` above the lines.")
            yield text
        return
    for line in filter(None, map(str.strip, str(examples or "").split("\n"))):
        if not line.startswith("-"):
            raise UserError(f"{place}: the example {line!r:.60} does not start with `- `. Add that, or remove it.")
        yield line[1:].strip()
