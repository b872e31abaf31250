"""Finds named columns in JSON-like examples: plain keys, nested keys, and the turns of a chat."""

import difflib
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any

from cl_core.data.findings import Note
from cl_core.errors import UnknownColumn, UserError, unknown

CHAT_KEYS = ("messages", "conversations", "conversation")
ROLES = {"human": "user", "gpt": "assistant", "model": "assistant"}
Entry = tuple[str, list[Any], dict[str, Any]]
"""Where a row is, its values in the wanted columns, and all its values by column."""


def plain(name: object) -> str:
    return " ".join(unicodedata.normalize("NFC", str(name)).casefold().split())


def locate(place: str, header: Sequence[object], columns: Sequence[str]) -> list[int]:
    indices = []
    for column in columns:
        matches = [index for index, name in enumerate(header) if name == column]
        matches = matches or [index for index, name in enumerate(header) if plain(name) == plain(column)]
        if not matches:
            problem = unknown("column", column, (f"{name!s:.40}" for name in header))
            raise UnknownColumn(
                f"{place}: {problem} Correct the name. If the file has no header, number its columns from 1."
            )
        if len(matches) > 1:
            raise UserError(f"{place}: {len(matches)} columns are called {column!r}. Rename all but one.")
        indices.append(matches[0])
    return indices


def has_columns(item: Any, columns: Sequence[str]) -> bool:
    own = set(map(plain, item)) if isinstance(item, dict) else set()
    return bool(columns) and all(own & {plain(name), plain(name.partition(".")[0])} for name in columns)


def object_records(items: Sequence[tuple[str, Any]], columns: list[str], note: Note) -> Iterator[Entry]:
    """A key that some items have counts as an empty cell in the others, unless they misspell it."""
    rows = [(place, _columns_of(place, item, columns)) for place, item in items]
    wanted, shapes = set(map(plain, columns)), [set(map(plain, x)) for x in {tuple(row) for _, row in rows}]
    beside = {column: set[str]().union(*(x for x in shapes if plain(column) in x)) for column in columns}
    for place, row in rows:
        own = set(map(plain, row))
        for column in (column for column in columns if beside[column] and plain(column) not in own):
            if alike := difflib.get_close_matches(plain(column), own - wanted - beside[column], cutoff=0.75):
                raise UserError(
                    f"{place}: unknown column {column!r}, though other examples have it. Rename {alike[0]!r}."
                )
            if not own & wanted:
                raise UserError(f"{place}: this object has none of the keys {', '.join(columns)}. Remove it.")
            row[column] = None
        values = list(row.values())
        yield place, [values[index] for index in locate(place, list(row), columns)], row
    chats = [place for (place, item), (_, row) in zip(items, rows, strict=True) if _chat_of(item) and row.get("system")]
    if chats and "user" in wanted and "system" not in wanted:
        note(f"{chats[0]}: the system turns of {len(chats)} chats are not read. To read them, set `input: input`.")


def questions_of(place: str, item: Any) -> Iterator[tuple[str, Any]]:
    """SQuAD nests its questions in paragraphs, and those in articles. Any other item is one example."""
    name = next((x for x in ("paragraphs", "qas") if isinstance(item, dict) and _are_objects(item.get(x))), None)
    if name is None:
        is_impossible = isinstance(item, dict) and item.get("is_impossible") and not item.get("answers")
        yield place, item | {"answers": [{"text": "unanswerable"}]} if is_impossible else item
        return
    outer = {key: value for key, value in item.items() if key != name}
    for number, inner in enumerate(item[name], start=1):
        yield from questions_of(f"{place}, {name} {number}", outer | inner)


def _are_objects(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(x, dict) and x.keys() & {"qas", "question"} for x in value)


def _columns_of(place: str, item: Any, columns: list[str]) -> dict[str, Any]:
    if not isinstance(item, dict):
        raise UserError(f"{place}: an example must be an object with the keys {', '.join(columns)}.")
    row, own = dict(item), set(map(plain, item))
    missing = [column for column in columns if plain(column) not in own]
    if missing and (turns := _chat_of(item)):
        row |= {name: text for name, text in _chat_columns(place, turns).items() if name not in own}
    for column in missing:
        outer, _, inner = column.partition(".")
        if isinstance(nest := item.get(outer), dict) and inner in nest:
            row[column] = nest[inner]
        elif isinstance(nest, list) and inner and all(isinstance(x, dict) and inner in x for x in nest):
            row[column] = [x[inner] for x in nest]
    for name in (name for name, value in row.items() if plain(name) in map(plain, columns) and are_turns(value)):
        if name in CHAT_KEYS:
            raise UserError(f"{place}: {name} holds a whole chat. Set `input: user` and `target: assistant`.")
        row[name] = _transcript(_turns(place, row[name]))
    return row


def _chat_of(item: Any) -> list[dict[str, Any]]:
    return next((item[key] for key in CHAT_KEYS if isinstance(item, dict) and are_turns(item.get(key))), [])


def are_turns(value: Any) -> bool:
    is_list = isinstance(value, list) and bool(value)
    return is_list and all(isinstance(turn, dict) and bool(turn.keys() & {"role", "from"}) for turn in value)


def _chat_columns(place: str, given: list[dict[str, Any]]) -> dict[str, str]:
    """The last turn is the answer. `user` is what came before it, and `input` is that with the system turns."""
    *before, (role, answer) = _turns(place, given)
    if role != "assistant" or not before:
        raise UserError(f"{place}: a chat must end with the assistant's answer to an earlier turn. Correct it.")
    system = "\n".join(text for role, text in before if role == "system")
    user = _transcript([turn for turn in before if turn[0] != "system"])
    whole = "\n".join(filter(None, (system, user)))
    return {"system": system, "user": user, "assistant": answer, "input": whole, "target": answer}


def _turns(place: str, given: list[dict[str, Any]]) -> list[tuple[str, str]]:
    turns = []
    for turn in given:
        role, content = plain(turn.get("role", turn.get("from"))), turn.get("content", turn.get("value"))
        parts = (
            [x.get("text") if isinstance(x, dict) else x for x in content] if isinstance(content, list) else [content]
        )
        if turn.get("tool_calls") or not all(isinstance(part, str) for part in parts):
            raise UserError(f"{place}: a turn holds more than text: {turn!r:.80}. Write its content as a string.")
        turns.append((ROLES.get(role, role), "\n".join(map(str, parts))))
    return turns


def _transcript(turns: list[tuple[str, str]]) -> str:
    return turns[0][1] if len(turns) == 1 else "\n".join(f"{role}: {text}" for role, text in turns)
