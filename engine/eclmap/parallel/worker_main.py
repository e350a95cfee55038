"""The entry point of a worker process, which runs pickled jobs from a socket one at a time."""

import gc
import os
import pickle
import signal
import socket
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module


def run_worker_loop(connection: socket.socket, preload_module: str) -> None:
    """Reply to each job on `connection` with (result, None) or (None, error), until it closes."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # only the parent handles Ctrl-C
    threading.Thread(target=_wait_for_parent_exit, daemon=True).start()
    gc.set_threshold(200_000)  # importing SciPy and numba allocates many objects
    sys.modules["xarray"] = None  # type: ignore[assignment]  # stops ArviZ's unneeded import
    import_module(preload_module)
    connection.settimeout(None)
    with suppress(ConnectionError, EOFError, pickle.UnpicklingError), connection.makefile("rwb") as stream:
        while True:
            pickle.dump(_run_job(pickle.load(stream)), stream, pickle.HIGHEST_PROTOCOL)
            stream.flush()


def _run_job(job: Callable[[], object]) -> tuple[object, Exception | None]:
    try:
        return job(), None
    except Exception as error:
        error.add_note(f"In the worker process:\n{traceback.format_exc()}")
        return None, error


def _wait_for_parent_exit() -> None:
    """Exit when standard input closes. The parent holds that pipe open and never writes to it."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    run_worker_loop(socket.socket(fileno=int(sys.argv[1])), sys.argv[2])
