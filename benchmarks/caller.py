"""The serial part of a fit: the calling process's CPU time, measured with workers that return instantly."""

import pickle
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import eclmap
from eclmap.parallel.executors import Executor


def measure_serial_time(study: Path) -> tuple[float, float]:
    """Return the CPU seconds of the caller and of the jobs in a fit of `study`.

    A first fit records the jobs' results, and a second replays them.
    """
    job_results: list[bytes] = []
    job_seconds = 0.0

    def run_job(job: Callable[[], object]) -> bytes:
        nonlocal job_seconds
        start_time = time.process_time()
        job_results.append(pickle.dumps(job()))
        job_seconds += time.process_time() - start_time
        return job_results[-1]

    def measure_fit(get_result: Callable[[Callable[[], object]], bytes]) -> float:
        def submit_job(job: Callable[[], object]) -> Future:
            pickle.dumps(job)  # include the cost of serialization
            future: Future = Future()
            future.set_result(pickle.loads(get_result(job)))
            return future

        study.with_suffix(".duckdb").unlink(missing_ok=True)
        executor = Executor(submit_job, Future.result, lambda: 8, whole_channel_threshold=1)
        start_time = time.process_time()
        with patch("eclmap.runner.execute._create_local_executor", return_value=nullcontext(executor)):
            eclmap.fit(study, workers=1)
        return time.process_time() - start_time

    measure_fit(run_job)
    return measure_fit(lambda job: job_results.pop(0)), job_seconds
