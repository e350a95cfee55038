"""The real command on a pseudo-terminal."""

import os
import pty
import select
import signal
import subprocess
import sys
import termios
import time
from contextlib import contextmanager

import psutil
import pytest

from eclmap.store.writer import acquire_lease
from tests.support import COMMAND, write_study

pytestmark = pytest.mark.slow

EXIT_ALTERNATE_SCREEN = b"\x1b[?1049l"


@contextmanager
def start_on_terminal(*arguments):
    """Yield the process and the primary side of its pty. Closing that side sends the process no SIGHUP."""
    descriptor, secondary = pty.openpty()
    primary = os.fdopen(descriptor, "r+b", buffering=0)
    termios.tcsetwinsize(secondary, (50, 160))
    process = subprocess.Popen(
        [*COMMAND, *map(str, arguments)], stdin=secondary, stdout=secondary, stderr=secondary
    )
    try:
        yield process, primary
    finally:
        process.kill()
        process.wait()
        primary.close()
        os.close(secondary)


def read_until(terminal, expected):
    output = b""
    while expected not in output:
        assert select.select([terminal], [], [], 60)[0], output[-2000:]
        output += terminal.read(65536)


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGHUP])
def test_signal_restores_terminal_and_terminates_fit(signal_number, tmp_path):
    study = write_study(tmp_path / "study", fit={"lmax": 6, "n": 20}, infer=False)
    with start_on_terminal("open", study) as (process, terminal):
        read_until(terminal, b"Results appear")
        (child,) = psutil.Process(process.pid).children()
        assert not termios.tcgetattr(terminal)[3] & termios.ECHO
        process.send_signal(signal_number)
        read_until(terminal, EXIT_ALTERNATE_SCREEN)
        assert process.wait(60) == 128 + signal_number
        assert termios.tcgetattr(terminal)[3] & termios.ECHO
        assert not child.is_running()


def fill_output_buffer(process, terminal):
    """Request redraws without reading them, until the app blocks on its output and uses no CPU time."""
    app = psutil.Process(process.pid)
    cpu_seconds = None
    while cpu_seconds != (cpu_seconds := sum(app.cpu_times()[:2])):
        terminal.write(b"?\x1b[27u" * 5)
        time.sleep(0.5)


@pytest.mark.parametrize("ending", ["closes", "closes with SIGHUP", "stays stalled, and SIGTERM"])
def test_app_and_fit_exit_with_full_output_buffer(ending, tmp_path):
    # The fit waits for this lease, so it is still running at the end, however fast the machine is.
    study = write_study(tmp_path / "study", infer=False)
    with acquire_lease(study.with_suffix(".duckdb")), start_on_terminal("open", study) as (process, terminal):
        read_until(terminal, b"Results appear")
        (child,) = psutil.Process(process.pid).children()
        fill_output_buffer(process, terminal)
        signal_number = signal.SIGTERM if "SIGTERM" in ending else signal.SIGHUP
        if "closes" in ending:
            terminal.close()
        if signal_number.name in ending:
            process.send_signal(signal_number)
        if "SIGHUP" in ending:
            process.send_signal(
                signal.SIGCONT
            )  # as the system does on a hang-up; Textual restarts its driver
        assert process.wait(60) == 128 + signal_number
        assert not child.is_running()


def test_idle_app_exits_when_terminal_closes(fitted):
    with start_on_terminal("open", fitted) as (process, terminal):
        read_until(terminal, b"L2N3")
        terminal.close()
        assert process.wait(60) == 128 + signal.SIGHUP


def test_queued_keys_cause_no_traceback_on_signal(fitted):
    with start_on_terminal("open", fitted) as (process, terminal):
        read_until(terminal, b"L2N3")
        fill_output_buffer(process, terminal)
        process.terminate()
        output = b""
        while process.poll() is None or select.select([terminal], [], [], 0)[0]:
            if select.select([terminal], [], [], 0.1)[0]:
                output += terminal.read(65536)
    assert EXIT_ALTERNATE_SCREEN in output and b"Traceback" not in output


def test_app_imports_no_heavy_library():
    code = "import sys, eclmap_tui.app.application; print(*sys.modules); "
    code += "import eclmap_tui.app.workbench; print(*sys.modules)"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    startup_modules, all_modules = (set(line.split()) for line in result.stdout.splitlines())
    assert not startup_modules & {"numpy", "duckdb", "plotext"}
    assert not all_modules & {"numba", "scipy", "arviz_stats", "matplotlib"}
