"""Generates the manual's reference pages from the code. Run it as `.venv/bin/python docs/generate`."""

from collections.abc import Callable

from generate import commands, config, methods, plug_in_interface, python

PAGES: dict[str, Callable[[], str]] = {
    "commands.md": commands.page,
    "config.md": config.page,
    "methods.md": methods.page,
    "plug-in-interface.md": plug_in_interface.page,
    "python.md": python.page,
}
"""Each file in docs/reference/, with the function that returns its text."""
