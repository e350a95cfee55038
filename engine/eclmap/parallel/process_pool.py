"""A pool of local worker processes, for work that threads cannot parallelize.

Each worker has a separate socket, which closes when the worker dies. The pools of the standard library and of
loky share one pipe, and deadlock if a worker is killed while it sends a result.
"""

import os
import pickle
import queue
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from eclmap.errors import InputError
from eclmap.parallel.executors import Executor

_WORKER_COMMAND = (sys.executable, "-P", "-m", "eclmap.parallel.worker_main")
_SINGLE_THREAD_ENVIRONMENT = dict.fromkeys(
    ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS"), "1"
)


@contextmanager
def create_process_executor(worker_count: int, preload_module: str) -> Iterator[Executor]:
    """Yield an executor with `worker_count` processes, which exit with the block or with the parent.

    The workers import `preload_module` while the parent prepares their first jobs. They never import the
    parent's script, which therefore needs no main guard and may be a notebook.
    """
    idle_workers: queue.SimpleQueue[_WorkerProcess] = queue.SimpleQueue()

    def run_job(job: Callable[[], Any]) -> Any:
        worker = idle_workers.get()
        try:
            return worker.run_job(job)
        finally:
            idle_workers.put(worker)

    with ExitStack() as wait_stack, ExitStack() as kill_stack:
        for _ in range(worker_count):
            idle_workers.put(worker := _WorkerProcess(preload_module))
            wait_stack.callback(worker.wait_for_exit)
            kill_stack.callback(worker.process.kill)  # a worker has no state to save
        executor = ThreadPoolExecutor(worker_count)
        kill_stack.callback(executor.shutdown, wait=False, cancel_futures=True)
        yield Executor(
            lambda job: executor.submit(run_job, job),
            Future.result,
            get_capacity=lambda: 2 * worker_count + 2,
            whole_channel_threshold=2 * worker_count,
        )


class _WorkerProcess:
    """The parent's handle on one process that runs `eclmap.parallel.worker_main`."""

    def __init__(self, preload_module: str) -> None:
        self._socket, worker_socket = socket.socketpair()
        self._socket.settimeout(None)  # overrides any `socket.setdefaulttimeout` of the caller
        # The worker inherits `sys.path` without the working directory: hence -P, and no "" entry.
        search_path = os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path if entry)
        environment = os.environ | _SINGLE_THREAD_ENVIRONMENT | {"PYTHONPATH": search_path}
        with worker_socket:
            self.process = subprocess.Popen(
                [*_WORKER_COMMAND, str(worker_socket.fileno()), preload_module],
                stdin=subprocess.PIPE,
                pass_fds=[worker_socket.fileno()],
                env=environment,
            )

    def run_job(self, job: Callable[[], Any]) -> Any:
        """Run `job` in the worker and return its result or re-raise. Raise InputError if the worker died."""
        payload = pickle.dumps(job, pickle.HIGHEST_PROTOCOL)
        try:
            self._socket.sendall(payload)
            with self._socket.makefile("rb") as stream:
                result, error = pickle.load(stream)
        except (OSError, EOFError, pickle.UnpicklingError) as connection_error:
            raise self._build_exit_error() from connection_error
        if error:
            raise error
        return result

    def wait_for_exit(self) -> int:
        """Close the socket, which makes a live worker exit, and return the worker's exit code."""
        self._socket.close()
        with self.process:
            return self.process.wait()

    def _build_exit_error(self) -> InputError:
        if (exit_code := self.wait_for_exit()) >= 0:
            return InputError(
                f"A worker process ended with status {exit_code}; see its error output. Finished results are "
                "safe: run the command again, with --workers 1 if this recurs."
            )
        return InputError(
            "A worker process was killed, most likely for lack of memory. Finished results are safe: run "
            "the command again, with fewer --workers or more memory."
        )
