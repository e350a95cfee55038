"""Job scheduling with a bounded queue, batched commits and an estimate of the remaining time."""

import time
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from eclmap.errors import InputError
from eclmap.parallel.executors import Executor
from eclmap.parallel.progress import Progress

COMMIT_INTERVAL_SECONDS = (0.5, 5.0)  # minimum and maximum
_INTERVAL_TO_COMMIT_RATIO = 15  # keeps the store unlocked for readers most of the time


@dataclass(frozen=True)
class Job:
    """`function` runs on a worker. `on_result` gets its result in the caller and returns the item count."""

    function: Callable[[], Any]
    on_result: Callable[[Any], int]


class Scheduler:
    """Runs jobs, calling `commit` periodically and `on_progress` whenever a job finishes."""

    def __init__(self, commit: Callable[[], None], on_progress: Callable[[Progress], None]) -> None:
        self._commit = commit
        self._on_progress = on_progress
        self.progress = Progress()

    def reduce_total(self, count: int) -> None:
        """Subtract `count` skipped items from the stage's total."""
        self.progress = replace(self.progress, total=self.progress.total - count)

    def start_stage(self, stage: str, total: int) -> None:
        """Reset the progress to 0 of `total` items of `stage`."""
        self.progress = Progress(stage, 0, total)
        self._on_progress(self.progress)

    def run_jobs(self, jobs: Iterable[Job], executor: Executor) -> None:
        """Run `jobs` on `executor`, and return once all results are committed."""
        queue = iter(jobs)
        running: dict[Future[Any], Job] = {}
        start: tuple[float, int] | None = None  # the time and item count at the first result
        min_interval, max_interval = COMMIT_INTERVAL_SECONDS
        next_commit_time = time.monotonic() + min_interval
        while True:
            try:
                for job in islice(queue, max(0, executor.get_capacity() - len(running))):
                    running[executor.submit(job.function)] = job
                if not running:
                    break
                finished = wait(running, timeout=0.25, return_when=FIRST_COMPLETED).done
                done_count = self.progress.done
                for future in sorted(finished, key=_has_failed):
                    done_count += running.pop(future).on_result(executor.get_result(future))
            except InputError:
                # The executor has failed, but its earlier results are valid.
                self._commit()
                raise
            now = time.monotonic()
            if finished:
                # Timed from the first result, which may have waited for the compiler.
                start = start or (now, done_count)
                seconds_per_item = (
                    (now - start[0]) / (done_count - start[1]) if done_count > start[1] else None
                )
                seconds_left = seconds_per_item and seconds_per_item * (self.progress.total - done_count)
                self.progress = replace(self.progress, done=done_count, seconds_left=seconds_left)
                self._on_progress(self.progress)
            if now > next_commit_time and running:
                self._commit()
                interval = _INTERVAL_TO_COMMIT_RATIO * (time.monotonic() - now)
                next_commit_time = time.monotonic() + min(max(interval, min_interval), max_interval)
        self._commit()


def _has_failed(future: Future[Any]) -> bool:
    return future.cancelled() or future.exception() is not None
