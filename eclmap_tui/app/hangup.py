"""Letting the app exit when its terminal is closed or blocked, as after an SSH disconnect.

Textual queues its output for a writer thread. If that thread dies or blocks in a write, the queue fills and
the app deadlocks.
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any

from textual.app import App
from textual.drivers.linux_driver import LinuxDriver

# Long enough to send a frame over a slow link, and well within a job scheduler's SIGTERM grace period.
_WRITE_TIMEOUT_SECONDS = 3.0
_ENCODING = sys.stderr.encoding


class TerminalOutput:
    """Textual's output file. Writes never raise, and they time out once `is_exiting` is set."""

    def __init__(self) -> None:
        self.is_exiting = False
        self._has_timed_out = False
        self._executor = ThreadPoolExecutor(1)

    def write(self, text: str) -> None:
        """Write `text`, blocking until the terminal accepts it or the write times out during exit."""
        if self._has_timed_out:
            return
        future = self._executor.submit(_write_to_terminal, text)
        while not self._has_timed_out and not wait([future], _WRITE_TIMEOUT_SECONDS).done:
            self._has_timed_out = self.is_exiting

    def flush(self) -> None:
        """Do nothing, since writes are unbuffered."""


def make_driver_class(output: TerminalOutput) -> type[LinuxDriver]:
    """Return a subclass of Textual's Linux driver that writes to `output`."""

    class Driver(LinuxDriver):
        def __init__(self, app: App[Any], **options: Any) -> None:
            super().__init__(app, **options)
            # Textual has no public API for its output file, so its version is capped and a test covers this.
            self._file = output  # type: ignore[assignment]

        def run_input_thread(self) -> None:
            try:
                super().run_input_thread()
            except OSError:
                # Textual would treat this as a crash, and try to report it on the closed terminal.
                if not has_hung_up():
                    raise

    return Driver


def has_hung_up() -> bool:
    """Return whether the terminal is closed. SIGHUP is unreliable, since a shell need not forward it."""
    return not os.isatty(0)


def _write_to_terminal(text: str) -> None:
    # Bypass sys.stderr: a blocked write would hold its lock forever.
    with suppress(OSError), open(2, "w", encoding=_ENCODING, errors="replace", closefd=False) as terminal:
        terminal.write(text)
