"""The child processes that run fits. The app receives their results only through the store."""

import os
import signal
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from eclmap.errors import InputError
from eclmap_tui.app.child_process import ChildProcess

_NICENESS = 10
_TERMINATE_TIMEOUT_SECONDS = 5


@dataclass
class _FitProcess:
    command: tuple[str, ...]
    process: ChildProcess
    is_cancelled: bool = False


class FitProcesses:
    """Starts, polls and stops the commands that fit one study."""

    def __init__(self, study: Path, store: Path, workers: int | None, scheduler: str | None) -> None:
        options = {"store": store, "workers": workers, "scheduler": scheduler}
        flags = [f"--{name}={value}" for name, value in options.items() if value is not None]
        self._arguments = [*flags, "--attached", "--", str(study)]
        self._children: list[_FitProcess] = []

    @property
    def is_running(self) -> bool:
        """Whether any child has yet to be collected."""
        return bool(self._children)

    @property
    def has_extra_fits(self) -> bool:
        """Whether any child fits more than the study's default models."""
        return any(child.command != ("fit",) for child in self._children)

    def start(self, *command: str) -> None:
        """Run `command`, such as `fit` or `check`, unless it is running.

        Each child waits for the earlier ones.
        """
        if any(child.command == command and not child.is_cancelled for child in self._children):
            return
        # The process group isolates it from terminal signals. In a new session, Linux would ignore niceness.
        process = ChildProcess([*command, *self._arguments], stdin=subprocess.PIPE, process_group=0)
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, process.pid, _NICENESS)
        self._children.append(_FitProcess(command, process))

    def cancel(self) -> None:
        """Send SIGTERM to every child. Finished fits stay in the store."""
        for child in self._children:
            child.is_cancelled = True
            child.process.terminate()

    def collect_finished(self) -> list[Exception | None]:
        """Return the error, or None, of each child that has exited since the last call."""
        finished = [child for child in self._children if child.process.poll() is not None]
        self._children = [child for child in self._children if child not in finished]
        return [_read_exit_error(child) for child in finished]

    def close(self) -> None:
        """Terminate every child, and kill any that has not exited after `_TERMINATE_TIMEOUT_SECONDS`."""
        self.cancel()
        for child in self._children:
            try:
                child.process.wait(_TERMINATE_TIMEOUT_SECONDS)
            except subprocess.TimeoutExpired:
                child.process.kill()
                child.process.wait()
        self.collect_finished()


def _read_exit_error(child: _FitProcess) -> Exception | None:
    assert child.process.stdin
    child.process.stdin.close()
    stdout, stderr = child.process.read_output()  # stdout contains only the message of an InputError
    exit_code = child.process.returncode
    if exit_code == 0 or child.is_cancelled:
        return None
    if exit_code == 2 and stdout:
        return InputError(stdout)
    cause = f"{signal.strsignal(-exit_code)}." if exit_code < 0 else stderr.rpartition("\n")[2]
    return ChildProcessError(f"The fit ended early. Its results are safe; f and Enter do the rest. ({cause})")
