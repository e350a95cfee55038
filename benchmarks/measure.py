"""Timing of processes, function calls and terminal output."""

import os
import pty
import select
import subprocess
import sys
import termios
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

ECLMAP = str(Path(sys.executable).with_name("eclmap"))


@dataclass(frozen=True)
class ResourceUsage:
    elapsed_seconds: float
    cpu_seconds: float
    peak_megabytes: float


def run_processes(*commands: Sequence[object], **environment: str) -> ResourceUsage:
    """Run `commands` concurrently with `environment` added, and return their combined resource usage."""
    start_time = time.perf_counter()
    children = [
        subprocess.Popen(
            list(map(str, command)),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=os.environ | environment,
        )
        for command in commands
    ]
    exits = [os.wait4(process.pid, 0) for process in children]
    if any(status for _, status, _ in exits):
        raise RuntimeError(f"A command exited with a nonzero status: {commands}")
    cpu = sum(usage.ru_utime + usage.ru_stime for *_, usage in exits)
    return ResourceUsage(
        time.perf_counter() - start_time, cpu, max(usage.ru_maxrss for *_, usage in exits) / 1024
    )


def measure_elapsed_time(command: Sequence[object], repeat_count: int = 7) -> float:
    """Return the minimum wall time of `command` over `repeat_count` runs, in seconds."""
    return min(run_processes(command).elapsed_seconds for _ in range(repeat_count))


def measure_cpu_time(call: Callable[[], object], repeat_count: int) -> float:
    """Return the minimum CPU time of `call` over `repeat_count` calls, in seconds."""
    times = []
    for _ in range(repeat_count):
        start_time = time.process_time()
        call()
        times.append(time.process_time() - start_time)
    return min(times)


@dataclass(frozen=True)
class Terminal:
    """The master side of a pseudo-terminal."""

    master_fd: int

    def wait_for_text(self, text: bytes) -> None:
        output = b""
        while text not in output:
            output += os.read(self.master_fd, 1 << 16)

    def wait_until_idle(self, idle_seconds: float = 1.0) -> float:
        """Read until there is no output for `idle_seconds`. Return the seconds until the last output."""
        start_time = last_output_time = time.perf_counter()
        while select.select([self.master_fd], [], [], idle_seconds)[0]:
            os.read(self.master_fd, 1 << 16)
            last_output_time = time.perf_counter()
        return last_output_time - start_time

    def press_key(self, key: str) -> float:
        os.write(self.master_fd, key.encode())
        return self.wait_until_idle()


@contextmanager
def open_terminal(command: Sequence[object]) -> Iterator[Terminal]:
    """Run `command` on a 160 × 48 pseudo-terminal, and kill it on exit from the context."""
    master_fd, slave_fd = pty.openpty()
    termios.tcsetwinsize(slave_fd, (48, 160))
    with subprocess.Popen(
        list(map(str, command)),
        env=os.environ | {"TERM": "xterm-256color"},
        stdin=slave_fd,
        stdout=slave_fd,
        stderr=slave_fd,
    ) as process:
        try:
            yield Terminal(master_fd)
        finally:
            process.kill()
            os.close(master_fd)
            os.close(slave_fd)
