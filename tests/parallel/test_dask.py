"""A real scheduler and its workers, on loopback."""

import itertools
import os
import socket
import subprocess
import sys
from concurrent.futures import Future
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import eclmap
from eclmap.parallel import executors
from eclmap.runner import execute
from tests.runner.process_support import count_complete_fits, read_result_tables, start_command, wait_until
from tests.support import HOTSPOT, run_command, simulate_light_curve, write_study

pytestmark = pytest.mark.slow

distributed = pytest.importorskip("distributed")


def find_free_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"tcp://127.0.0.1:{probe.getsockname()[1]}"


class Cluster:
    """A scheduler that cannot import eclmap, and workers that are added one at a time."""

    def __init__(self, stack, directory, allowed_failures):
        self._stack = stack
        self._directory = directory
        self.address = find_free_address()
        self.scheduler = self._start_dask(
            ["scheduler", "--port", self.address.rsplit(":", 1)[1]],
            has_eclmap=False,
            DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES=str(allowed_failures),
        )
        self.client = stack.enter_context(distributed.Client(self.address, timeout=90, set_as_default=False))

    def add_worker(self, threads=1, has_eclmap=True):
        worker_count = len(self.client.nthreads())
        worker = self._start_dask(
            ["worker", self.address, "--nthreads", str(threads), "--no-nanny"], has_eclmap
        )
        self.client.wait_for_workers(worker_count + 1, timeout=90)
        return worker

    def _start_dask(self, arguments, has_eclmap, **variables):
        code = "from dask.__main__ import main; main()"
        if not has_eclmap:
            code = f"import sys; sys.modules['eclmap'] = None; {code}"
        loopback_options = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        process = subprocess.Popen(
            [sys.executable, "-c", code, *arguments, *loopback_options],
            cwd=self._directory,
            env=os.environ | variables,
            stderr=subprocess.DEVNULL,
        )
        self._stack.enter_context(process)
        self._stack.callback(process.kill)
        return process


@pytest.fixture
def cluster(request, tmp_path_factory):
    with ExitStack() as stack:
        yield Cluster(stack, tmp_path_factory.mktemp("workers"), getattr(request, "param", 3))


def write_four_channel_study(directory):
    curves = [
        simulate_light_curve(seed=seed, hotspot=replace(HOTSPOT, depth=1000 * (seed + 1)))
        for seed in range(4)
    ]
    study = write_study(directory, visit={"file": "curves.npz"}, infer=False)
    flux = np.array([curve[1] for curve in curves]).T
    np.savez(directory / "curves.npz", time=curves[0][0], flux=flux, flux_err=np.full_like(flux, 80e-6))
    return study


def test_cluster_matches_local_results_when_a_worker_is_killed(cluster, tmp_path):
    client = cluster.client
    killed_worker = cluster.add_worker()
    cluster.add_worker()
    remote = write_four_channel_study(tmp_path / "remote")
    local = write_four_channel_study(tmp_path / "local")
    with start_command("fit", remote, "--scheduler", cluster.address) as process:
        wait_until(lambda: all(client.processing().values()))
        killed_worker.kill()
        _, errors = process.communicate(timeout=200)
    assert process.returncode == 0, errors
    eclmap.fit(local)
    assert read_result_tables(remote) == read_result_tables(local)


def test_scheduler_death_is_reported(cluster, tmp_path):
    client = cluster.client
    cluster.add_worker()
    with start_command(
        "fit", write_four_channel_study(tmp_path / "study"), "--scheduler", cluster.address
    ) as process:
        wait_until(lambda: any(client.processing().values()))
        client.close()
        cluster.scheduler.kill()
        _, errors = process.communicate(timeout=200)
    assert process.returncode == 2 and "scheduler went away" in errors and "Traceback" not in errors


def test_worker_without_eclmap_is_reported(cluster, tmp_path):
    cluster.add_worker(has_eclmap=False)
    result = run_command("fit", write_study(tmp_path, infer=False), "--scheduler", cluster.address)
    assert result.exit_code == 2 and "worker cannot load eclmap" in result.stderr


@pytest.mark.parametrize("cluster", [0], indirect=True, ids=["no retry"])
def test_job_that_kills_its_workers_is_reported(cluster, tmp_path):
    cluster.add_worker()
    with (
        executors.create_dask_executor(cluster.address) as executor,
        pytest.raises(eclmap.InputError, match="out of memory"),
    ):
        executor.get_result(executor.submit(partial(os._exit, 1)))


def test_capacity_tracks_connected_workers(cluster):
    with executors.create_dask_executor(cluster.address) as executor:
        assert executor.get_capacity() == 32
        added_worker = cluster.add_worker(threads=50)
        assert executor.get_capacity() == 100
        added_worker.kill()
        wait_until(lambda: executor.get_capacity() == 32)


def test_fit_follows_growing_capacity_and_commits_results_before_a_failure(tmp_path, monkeypatch):
    capacities = itertools.count(1)
    submitted = []

    def submit_job(job):
        # Nothing finishes until three jobs are pending, and then the first of them fails.
        submitted.append((Future(), job))
        if len(submitted) == 3:
            submitted[0][0].set_exception(eclmap.InputError("The workers failed."))
            for future, function in submitted[1:]:
                future.set_result(function())
        return submitted[-1][0]

    def get_capacity():
        capacity = next(capacities)
        assert capacity <= 3
        return capacity

    mock_executor = executors.Executor(submit_job, Future.result, get_capacity, whole_channel_threshold=2)
    monkeypatch.setattr(execute, "create_dask_executor", lambda address: nullcontext(mock_executor))
    study = write_study(tmp_path, infer=False)
    eclmap.fit(study, models=["smooth"])  # the pilot, which every other job waits for
    with pytest.raises(eclmap.InputError, match="workers failed"):
        eclmap.fit(study, scheduler="mock")
    assert count_complete_fits(study) == 3


def test_unreachable_scheduler_is_reported(tmp_path):
    with socket.socket() as reserved:  # bound but not listening, so connections are refused
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        result = run_command("fit", write_study(tmp_path, infer=False), "--scheduler", address)
    assert result.exit_code == 2 and f"No Dask scheduler answers at {address}" in result.stderr
