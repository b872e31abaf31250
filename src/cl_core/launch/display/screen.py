"""Draws the board: as a live view on a terminal, and elsewhere as a line now and then."""

import os
import shlex
import sys
import textwrap
from threading import Event, Thread

from rich.console import Console, RenderableType
from rich.live import Live
from rich.text import Text

from cl_core.jobs.logs import debug_command
from cl_core.launch.calling import AGAIN
from cl_core.launch.display.board import Board
from cl_core.launch.display.views import cost_lines, live_view, progress_line
from cl_core.launch.planned import PlannedAgenda

LINES_BY_PROGRESS = 10
FIRST_QUIET_SECONDS = 60
"""A line also comes after this long without one. The wait then doubles, so that a week adds only a dozen lines."""
CAUSES_SHOWN = 5


class Screen:
    def __init__(self, no_colour: bool, on_stdout: bool) -> None:
        self.console = Console(stderr=not on_stdout, no_color=no_colour or None, highlight=False)
        self.board: Board | None = None
        self.is_executing = self.is_stopped = self._is_dry_run = False
        self._live: Live | None = None
        self._ended, self._told = Event(), 0
        self._watcher = Thread(target=self._watch, daemon=True)

    def say(self, text: str, style: str = "") -> None:
        if text.strip():
            self.console.print(Text.from_ansi(text, style=style), soft_wrap=True)

    def begin(self, agenda: PlannedAgenda, is_dry_run: bool) -> None:
        board = self.board = Board(agenda)
        self._is_dry_run = is_dry_run
        if is_dry_run or not board.steps:
            return
        steps = [agenda.plan.steps[step] for step in board.steps]
        self.say(agenda.outlook(steps))
        if self.console.is_interactive and self.console.file.isatty():
            self._live = Live(console=self.console, get_renderable=self._view, transient=True, auto_refresh=False)
            self._live.start()
        self._watcher.start()

    def _view(self) -> RenderableType:
        assert self.board
        with self.board.lock:
            return live_view(self.board, self.console.height)

    def _watch(self) -> None:
        assert self.board
        board, tenths, patience, last = self.board, 0, FIRST_QUIET_SECONDS, 0.0
        while not self._ended.wait(1):
            self._tell_notices()
            if self._live:
                self._live.refresh()
                continue
            reached = LINES_BY_PROGRESS * len(board.done) // len(board.steps)
            if tenths < reached < LINES_BY_PROGRESS or board.elapsed - last > patience:
                patience *= 1 if tenths < reached else 2
                tenths, last = reached, board.elapsed
                with board.lock:
                    line = progress_line(board)
                self.say(line)

    def _tell_notices(self) -> None:
        notices = list(self.board.notices.values()) if self.board else []
        for notice in notices[self._told :]:
            self.say(notice)
        self._told = len(notices)

    def end(self) -> None:
        self._ended.set()
        if self._watcher.is_alive():
            self._watcher.join()
        if self._live:
            self._live.stop()
        self._tell_notices()
        if self.board and self._is_dry_run:
            self.say("\n".join(cost_lines(self.board)))
        elif self.board and self.board.done:
            self.say(f"{self.board.headline().partition(', about')[0]}.")

    def repeat_failures(self) -> None:
        board = self.board
        if not board or self._is_dry_run or not (board.failures or (board.done < board.steps and board.jobs)):
            return
        by_cause: dict[str, list[str]] = {}
        for job, failure in board.failures.items():
            by_cause.setdefault(failure.cause, []).append(job)
        for cause, (job, *others) in list(by_cause.items())[:CAUSES_SHOWN]:
            self.say(f"Failed: {job}" + f", and {len(others)} more for the same reason" * bool(others), "bold red")
            lines = [f"Cause: {cause}".replace("\n", "\n       "), f"Log:   {', '.join(board.failures[job].logs)}"]
            lines += [f"Debug: {debug_command(board.agenda.output, job)}"] * (job in board.steps)
            self.say(textwrap.indent("\n".join(lines), "  "))
        if len(by_cause) > CAUSES_SHOWN:
            self.say(f"There are {len(by_cause) - CAUSES_SHOWN} more causes. `cl-core status` lists every failed job.")
        again = os.environ.get(AGAIN) or shlex.join(["snakemake", *sys.argv[1:]])
        self.say(f"Finished steps are kept. {'Fix the cause, and go' if by_cause else 'Go'} on with:\n  {again}")
