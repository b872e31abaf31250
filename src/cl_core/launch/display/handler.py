"""The logger plug-in. Every Snakemake in the environment imports it, so it imports the rest only once it is used."""

import logging
import os
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar

from snakemake_interface_logger_plugins.base import LogHandlerBase
from snakemake_interface_logger_plugins.common import LogEvent

from cl_core.jobs.heartbeat import QUIET

if TYPE_CHECKING:
    from cl_core.launch.display.screen import Screen
    from cl_core.launch.planned import PlannedAgenda

REPEATED_AT_THE_END = ("RuleException", "At least one job did not", "Exiting because a job", "Job failed, going on")
INTERRUPTED = r"died with <Signals\.SIGINT|exit status 130\b"


class LogHandler(LogHandlerBase):
    active: ClassVar["LogHandler | None"] = None
    writes_to_file = needs_rulegraph = has_formatter = False
    has_filter = True

    def __post_init__(self) -> None:
        self.agenda: PlannedAgenda | None = None
        self.last_words: list[Callable[[], None]] = []
        self._screen: Screen | None = None
        self._interrupted, self._unreported = False, 0
        """Whether Ctrl-C has ended jobs, and for how many of those Snakemake has yet to report an error."""
        LogHandler.active = self if self.writes_to_stream else None

    @property
    def writes_to_stream(self) -> bool:
        """If not, Snakemake adds its own output. That is so for each option that shapes it."""
        own: Any = self.common_settings
        return not (own.verbose or own.quiet or own.printshellcmds or own.debug_dag or own.show_failed_logs)

    def follow(self, agenda: "PlannedAgenda") -> None:
        self.agenda = agenda
        os.environ[QUIET] = "1"

    def emit(self, record: logging.LogRecord) -> None:
        try:
            if self.writes_to_stream:
                self._show(record)
        except Exception:  # A fault of the display must not stop the workflow.
            self.handleError(record)

    def _show(self, record: Any) -> None:
        from cl_core.launch.display.screen import Screen

        screen = self._screen = self._screen or Screen(self.common_settings.nocolor, self.common_settings.stdout)
        event, message = getattr(record, "event", None), record.getMessage()
        if event == LogEvent.WORKFLOW_STARTED and self.agenda:
            screen.is_executing = True
        elif event == LogEvent.RUN_INFO and self.agenda and not screen.board:
            screen.begin(self.agenda, self.common_settings.dryrun)
        elif event == LogEvent.JOB_INFO and screen.board:
            screen.board.start(record.jobid, record.rule_name, dict(record.wildcards).get("key", ""))
        elif event == LogEvent.JOB_FINISHED and screen.board:
            screen.board.finish(record.job_id)
        elif message.startswith("Terminating processes on user request"):
            screen.is_stopped = True
            screen.say("Stopping.")
        elif "CalledProcessError" in message and re.search(INTERRUPTED, message):
            # Ctrl-C may end a job before Snakemake itself has noticed it.
            self._interrupted, self._unreported = True, self._unreported + 1
        elif event == LogEvent.JOB_ERROR and screen.board:
            if self._unreported:
                self._unreported -= 1
            elif not screen.is_stopped:
                screen.say(screen.board.fail(record.jobid, record.rule_msg or "", list(record.log)))
        elif (
            screen.board
            and (screen.board.failures or screen.is_stopped or self._interrupted)
            and any(words in message for words in REPEATED_AT_THE_END)
        ):
            return
        elif message.startswith("Nothing to be done") or record.levelno >= logging.WARNING:
            if not (screen.board and "CalledProcessError" in message):
                screen.say(self.format(record))
        elif not screen.is_executing and not message.startswith("Using "):
            screen.say(self.format(record))

    def close(self) -> None:
        screen, self._screen = self._screen, None
        if screen:
            screen.end()
        while self.last_words:
            self.last_words.pop(0)()
        if screen:
            screen.repeat_failures()
        super().close()


def at_the_end(words: Callable[[], None]) -> None:
    """After the live view has gone, or at once if there is none."""
    if LogHandler.active:
        LogHandler.active.last_words.append(words)
    else:
        words()
