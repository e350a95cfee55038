"""The executor interface, and its implementations for local threads and for a Dask cluster."""

import logging
import pickle
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from eclmap import __version__
from eclmap.errors import InputError

_CONNECT_TIMEOUT_SECONDS = 5
# Keeps jobs queued for workers that have joined but are not yet counted.
_MIN_DASK_CAPACITY = 32
_DISCONNECTED_MESSAGE = "The Dask scheduler went away. Finished results are safe: run the command again."


@dataclass(frozen=True)
class Executor:
    """A backend that runs jobs. A job is a callable without arguments."""

    submit: Callable[[Callable[[], Any]], Future[Any]]
    get_result: Callable[[Future[Any]], Any]  # of a finished job; InputError if the workers failed it
    get_capacity: Callable[[], int]  # the current limit on pending jobs, which bounds memory use
    whole_channel_threshold: int  # the channel count from which a job fits all of a channel's models

    def map(self, function: Callable[..., Any], *arguments: Iterable[Any]) -> list[Any]:
        """Apply `function` as the built-in `map` does, with one job per call.

        All jobs are submitted at once, so their arguments and results must be small.
        """
        futures = [
            self.submit(partial(function, *call_arguments))
            for call_arguments in zip(*arguments, strict=False)
        ]
        return [self.get_result(future) for future in futures]


@contextmanager
def create_thread_executor(worker_count: int) -> Iterator[Executor]:
    """Yield an executor with `worker_count` local threads."""
    executor = ThreadPoolExecutor(worker_count)
    try:
        # The capacity keeps the workers busy during a commit.
        yield Executor(
            executor.submit,
            Future.result,
            get_capacity=lambda: 12 * worker_count,
            whole_channel_threshold=2 * worker_count,
        )
    finally:
        executor.shutdown(wait=False, cancel_futures=True)


@contextmanager
def create_dask_executor(address: str) -> Iterator[Executor]:
    """Yield an executor for the Dask scheduler at `address`. Workers may join and leave at any time."""
    try:
        from distributed import Client
        from distributed.utils import silence_logging_cmgr
    except ImportError:
        raise InputError(
            '--scheduler needs Dask. Install eclmap with its extra: pip install ".[dask]"'
        ) from None
    try:
        client = Client(address, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}). Start one with `dask scheduler`, check the "
            "address, or leave out --scheduler to fit on this machine."
        ) from error
    # A lost scheduler raises InputError, so suppress Dask's reconnection tracebacks.
    with silence_logging_cmgr(logging.CRITICAL), client, warnings.catch_warnings():
        # Each job embeds its data, since scattered data would be lost if their worker died.
        warnings.filterwarnings("ignore", "Sending large graph")
        adapter = _DaskAdapter(client)
        yield Executor(
            adapter.submit_job, adapter.get_result, adapter.get_capacity, whole_channel_threshold=1
        )


class _DaskAdapter:
    """Wraps a connected Dask client, and translates cluster failures to InputError."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self._executor = client.get_executor(pure=False)

    def submit_job(self, job: Callable[[], Any]) -> Future[Any]:
        """Submit `job` to the cluster and return its future."""
        # Only the worker unpickles the job. So the scheduler does not need eclmap, and a worker
        # that lacks it reports an ImportError like any other error of the job.
        payload = pickle.dumps(_RunWhenUnpickled(job))
        with self._translate_connection_errors():
            return self._executor.submit(pickle.loads, payload)

    def get_capacity(self) -> int:
        """Return the limit on pending jobs for the workers that are currently connected."""
        with self._translate_connection_errors():
            # Per thread, one running job and one in transit.
            return max(_MIN_DASK_CAPACITY, 2 * sum(self._client.nthreads().values()))

    def get_result(self, future: Future[Any]) -> Any:
        """Return the result of a finished `future`. Raise InputError if the cluster failed the job."""
        from distributed import KilledWorker

        try:
            return future.result()
        except CancelledError as error:
            raise InputError(_DISCONNECTED_MESSAGE) from error
        except ImportError as error:
            raise InputError(
                f"A Dask worker cannot load eclmap ({error}). Install eclmap {__version__} in every worker's "
                "environment, restart the workers and run the command again. Finished results are safe."
            ) from error
        except KilledWorker as error:
            raise InputError(
                "Every Dask worker that took one of the channels died, the last at "
                f"{error.last_worker.address}. Most likely they ran out of memory or of their batch job's "
                "time: their logs will say. Give them more and run the command again. Finished results are "
                "safe."
            ) from error

    @contextmanager
    def _translate_connection_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            # The exception type depends on how far the client's shutdown has progressed.
            if isinstance(error, OSError) or self._client.status != "running":
                raise InputError(_DISCONNECTED_MESSAGE) from error
            raise


@dataclass(frozen=True)
class _RunWhenUnpickled:
    job: Callable[[], Any]

    def __reduce__(self) -> tuple[Callable[[], Any], tuple[()]]:
        return self.job, ()
