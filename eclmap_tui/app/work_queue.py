"""Background threads that run jobs in order. A new job replaces a pending job with the same key."""

import threading
import time
from collections.abc import Callable, Hashable
from typing import Any

from eclmap.store.connection import LOCK_TIMEOUT_SECONDS

Job = tuple[Callable[[], Any], Callable[[Any], object], Callable[[Exception], object]]


class WorkQueue:
    """One thread with a job queue.

    Textual's thread workers can be neither replaced nor ordered, so key repeat would accumulate them.
    """

    def __init__(self, dispatch: Callable[..., object]) -> None:
        """Start the thread. `dispatch(function, *arguments)` must call `function` on the UI thread."""
        self._dispatch = dispatch
        self._pending_jobs: dict[Hashable, Job] = {}
        self._condition = threading.Condition()
        self._outstanding_count = 0
        self._job_start_time: float | None = None
        self._is_closed = False
        self._thread = threading.Thread(target=self._run_jobs, daemon=True)
        self._thread.start()

    @property
    def is_busy(self) -> bool:
        """Whether any job or its callback has yet to run."""
        return self._outstanding_count > 0

    @property
    def job_elapsed_seconds(self) -> float:
        """The run time of the current job, or 0 if there is none."""
        start_time = self._job_start_time
        return 0.0 if start_time is None else time.monotonic() - start_time

    def submit(
        self,
        job: Callable[[], Any],
        on_success: Callable[[Any], object],
        on_error: Callable[[Exception], object],
        key: Hashable = None,
    ) -> None:
        """Queue `job`, then pass its result to `on_success` or its exception to `on_error` on the UI thread.

        It replaces a pending job with the same `key`. A job without a `key` is never replaced.
        """
        with self._condition:
            key = object() if key is None else key
            self._outstanding_count += key not in self._pending_jobs
            self._pending_jobs[key] = (job, on_success, on_error)
            self._condition.notify()

    def close(self, drain: bool = False) -> None:
        """Stop the thread. Pending jobs are discarded, unless `drain` is set."""
        with self._condition:
            self._is_closed = True
            if not drain:
                self._pending_jobs.clear()
            self._condition.notify()

    def join(self, timeout: float) -> None:
        """Wait at most `timeout` seconds for the thread to exit."""
        self._thread.join(timeout)

    def _run_jobs(self) -> None:
        while True:
            with self._condition:
                self._condition.wait_for(lambda: self._pending_jobs or self._is_closed)
                if not self._pending_jobs:
                    return
                job, callback, on_error = self._pending_jobs.pop(next(iter(self._pending_jobs)))
            self._job_start_time = time.monotonic()
            try:
                result = job()
            except Exception as error:
                callback = on_error
                result = error
            self._job_start_time = None
            if not self._is_closed:
                self._dispatch(self._run_callback, callback, result)

    def _run_callback(self, callback: Callable[[Any], object], result: object) -> None:
        try:
            if not self._is_closed:
                callback(result)
        finally:
            self._outstanding_count -= 1


class WorkQueues:
    """Three queues, so that plots never wait for tables, and neither waits for a write or a user's query."""

    def __init__(self, dispatch: Callable[..., object]) -> None:
        self.drawing, self.reading, self.writing = (WorkQueue(dispatch) for _ in range(3))

    @property
    def is_busy(self) -> bool:
        """Whether any job or its callback has yet to run."""
        return any(queue.is_busy for queue in (self.drawing, self.reading, self.writing))

    def close(self) -> None:
        """Close the queues. Pending writes, such as marks and exports, are still completed."""
        self.drawing.close()
        self.reading.close()
        self.writing.close(drain=True)

    def join(self) -> None:
        """Wait for the threads to exit, with a short timeout for those that only read."""
        for queue, timeout in ((self.writing, LOCK_TIMEOUT_SECONDS), (self.reading, 2), (self.drawing, 2)):
            queue.join(timeout)
