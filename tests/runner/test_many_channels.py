"""Fits of many channels on worker processes, which must match serial results and leave no orphans."""

import os
import signal
import subprocess
import sys

import numpy as np
import psutil
import pytest

import eclmap
from eclmap.parallel.resources import estimate_process_capacity, get_available_memory
from eclmap.runner.execute import MIN_CHANNELS_FOR_PROCESSES
from tests.runner.process_support import read_result_tables, start_command, wait_until
from tests.support import run_command, simulate_light_curve, write_study

pytestmark = pytest.mark.slow

TABLES = ("scores", "summary", "checks", "systematics", "zone_spectra")


def write_spectral_study(directory):
    time, flux, error = simulate_light_curve(point_count=200)
    noise = np.random.default_rng(2).normal(0, 5e-5, (len(time), MIN_CHANNELS_FOR_PROCESSES))
    study = write_study(
        directory, visit={"file": "curves.npz"}, fit={"lmax": 2, "n": 2, "draws": 400}, infer=False
    )
    np.savez(
        study.with_name("curves.npz"),
        time=time,
        flux=flux[:, None] + noise,
        flux_err=error[:, None] + 0 * noise,
    )
    return study


def has_exited(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    study = write_spectral_study(tmp_path_factory.mktemp("serial"))
    eclmap.fit(study, workers=1)
    return read_result_tables(study, TABLES)


def test_script_without_main_guard_matches_serial_results(expected, tmp_path):
    study = write_spectral_study(tmp_path / "data")
    (study.parent / "signal.py").write_text("raise SystemExit('a file of the user was imported')")
    script = "import eclmap, psutil\nprint('once')\neclmap.fit('study.toml', workers=3)\n"
    (tmp_path / "script.py").write_text(script + "print(psutil.Process().cpu_times().children_user > 1)")
    result = subprocess.run(
        [sys.executable, tmp_path / "script.py"], cwd=study.parent, capture_output=True, text=True
    )
    assert (result.stdout, result.stderr, result.returncode) == ("once\nTrue\n", "", 0)
    assert read_result_tables(study, TABLES) == expected


@pytest.mark.parametrize("target", ["worker", "parent", "ctrl-c"])
def test_kill_leaves_no_orphan_process_and_loses_no_results(expected, tmp_path, target):
    study = write_spectral_study(tmp_path)
    with start_command("fit", study, "--workers", 2, start_new_session=True) as parent:
        next(line for line in parent.stderr if line.startswith("fitting"))
        workers = psutil.Process(parent.pid).children()
        assert len(workers) == 2
        if target == "ctrl-c":
            os.killpg(parent.pid, signal.SIGINT)
        else:
            (workers[0] if target == "worker" else parent).kill()
        stderr = parent.stderr.read()
        parent.wait()
    wait_until(lambda: all(map(has_exited, workers)))
    assert parent.returncode == {"worker": 2, "parent": -9, "ctrl-c": 130}[target]
    assert "Traceback" not in stderr and "Warning" not in stderr, stderr
    assert ("worker process was killed" in stderr) == (target == "worker")
    eclmap.fit(study, workers=1)
    assert read_result_tables(study, TABLES) == expected


def test_worker_count_is_limited_by_available_memory(tmp_path, monkeypatch):
    rss = psutil.Process().memory_info().rss
    (tmp_path / "membership").write_text("0::/job/step\n")
    (tmp_path / "job/step").mkdir(parents=True)
    (tmp_path / "job/step/memory.max").write_text("max\n")
    (tmp_path / "job/memory.max").write_text(f"{rss + 200_000_000}\n")
    assert get_available_memory(tmp_path, tmp_path / "membership") == pytest.approx(2e8, rel=0.05)

    monkeypatch.setenv("SLURM_MEM_PER_NODE", str(rss // 2**20 + 1000))
    assert estimate_process_capacity(3000, 4000) == 2 and estimate_process_capacity(300_000, 4000) == 1
    monkeypatch.setenv("SLURM_MEM_PER_NODE", str(rss // 2**20 + 400))
    result = run_command(
        "fit", write_spectral_study(tmp_path / "data"), "--workers", 64, "--models", "uniform"
    )
    assert result.exit_code == 0 and "memory allows 1 of 64 workers" in result.stderr
