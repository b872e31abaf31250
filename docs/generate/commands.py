"""commands.md: every `cl-core` command, from the parser.

argparse's own formatter depends on the terminal's width and on Python's version, so the usage is put together here.
"""

import argparse
import textwrap
from collections.abc import Iterator

from cl_core.cli import make_parser
from generate.markdown import anchor, code, described, document, item

INTRODUCTION = """
Snakemake runs the studies, as [Run a study](../how-to/run.md) shows. The `cl-core` command does everything around that:
it checks data, looks after the store, and uses the models that were trained. `cl-core COMMAND --help` prints the same
text as this page.
"""


def page() -> str:
    return document("Commands", "the docstrings and help texts in src/cl_core/cli/", _sections(make_parser()))


def _sections(parser: argparse.ArgumentParser) -> Iterator[str]:
    (choice,) = (x for x in parser._actions if isinstance(x, argparse._SubParsersAction))
    commands = {f"cl-core {name}": own for name, own in choice.choices.items()}
    yield INTRODUCTION
    rows = (
        f"| [`{name}`]({anchor(name)}) | {' '.join(described(name, entry.help).split())} |"
        for name, entry in zip(commands, choice._choices_actions, strict=True)
    )
    yield "\n".join(["| Command | What it does |", "| --- | --- |", *rows])
    yield "One option goes before the command's name:"
    yield _options(parser)
    for name, own in commands.items():
        yield from (f"## {name}", described(name, own.description), code("text", _usage(name, own)), _options(own))


def _arguments(parser: argparse.ArgumentParser) -> list[argparse.Action]:
    """The positional ones come first."""
    shown = (x for x in parser._actions if not isinstance(x, argparse._HelpAction | argparse._SubParsersAction))
    return sorted(shown, key=lambda x: bool(x.option_strings))


def _options(parser: argparse.ArgumentParser) -> str:
    return "".join(item(_form(x, ", ".join(x.option_strings)), x.help) for x in _arguments(parser))


def _usage(name: str, parser: argparse.ArgumentParser) -> str:
    rivals = {x: group._group_actions for group in parser._mutually_exclusive_groups for x in group._group_actions}
    words = []
    for action in _arguments(parser):
        either = " | ".join(_form(x, "".join(x.option_strings[-1:])) for x in rivals.get(action, [action]))
        is_required = action.required if action.option_strings else action.nargs not in ("?", "*")
        words.append(either if is_required else f"[{either}]")
    # A line never breaks within an option.
    line = " ".join(word.replace(" ", "\0") for word in (name, *dict.fromkeys(words)))
    return textwrap.fill(line, 88, subsequent_indent="    ", break_on_hyphens=False).replace("\0", " ")


def _form(action: argparse.Action, flags: str) -> str:
    value = f"{{{','.join(action.choices)}}}" if action.choices else str(action.metavar or action.dest.upper())
    return flags if action.nargs == 0 else f"{flags} {value}{' ...' * (action.nargs in ('+', '*'))}".strip()
