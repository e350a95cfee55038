"""The process pool in isolation: every kind of worker death must raise an error in the parent."""

import os
import signal
import sys
import time
from functools import partial

import numpy as np
import psutil
import pytest

from eclmap.errors import InputError
from eclmap.parallel.process_pool import create_process_executor

pytestmark = pytest.mark.slow


def kill_current_process():
    os.kill(os.getpid(), signal.SIGKILL)


class KillOnPickle:
    def __reduce__(self):
        kill_current_process()


class KillOnUnpickle:
    def __reduce__(self):
        return kill_current_process, ()


def build_fatal_result():
    return np.zeros(1_000_000), KillOnPickle()


def raise_input_error():
    raise InputError("Job failed.")


@pytest.mark.parametrize(
    ("job", "message"),
    [
        (partial(print, KillOnUnpickle(), np.zeros(1_000_000)), "was killed"),
        (kill_current_process, "was killed"),
        (build_fatal_result, "was killed"),
        (partial(os._exit, 3), "ended with status 3"),
    ],
    ids=["receiving a job", "running a job", "sending a result", "nonzero exit"],
)
def test_worker_death_fails_current_and_next_job(job, message):
    before = psutil.Process().children()
    with create_process_executor(1, "numpy") as pool:
        for future in [pool.submit(job), pool.submit(os.getpid)]:
            with pytest.raises(InputError, match=message):
                future.result(timeout=120)
    assert psutil.Process().children() == before


def test_working_directory_does_not_shadow_worker_modules(tmp_path, monkeypatch):
    (tmp_path / "signal.py").write_text("raise SystemExit(3)")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", ["", *sys.path])
    with create_process_executor(1, "numpy") as pool:
        assert pool.map(abs, [-1]) == [1]


def test_results_and_errors_round_trip_and_workers_exit_with_the_block():
    sizes = [0, 1, 3_000_000, 5]
    with create_process_executor(2, "numpy") as pool:
        for size, result in zip(sizes, pool.map(np.arange, sizes), strict=True):
            assert np.array_equal(result, np.arange(size)) and result.flags.writeable
        with pytest.raises(InputError, match="Job failed") as raised:
            pool.get_result(pool.submit(raise_input_error))
        assert "in raise_input_error" in raised.value.__notes__[0]
        worker_pids = {pool.get_result(pool.submit(os.getpid)) for _ in range(4)}
        pool.submit(partial(time.sleep, 3600))
    assert len(worker_pids) == 2 and not any(map(psutil.pid_exists, worker_pids))
