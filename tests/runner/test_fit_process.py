"""Fit subprocesses under signals, concurrent access, a full quota and missing permissions."""

import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import psutil
import pytest

import eclmap
from eclmap.store.connection import connect_store, list_database_files
from eclmap.store.lease import get_lease_path, read_lease_owner
from tests.runner.process_support import (
    count_complete_fits,
    read_result_tables,
    start_command,
    start_process,
    wait_until,
)
from tests.support import COMMAND, run_command, run_subprocess, write_study

pytestmark = pytest.mark.slow

LARGE_GRID = {"lmax": 6, "n": 8}


def test_repeated_sigkill_loses_no_results(fitted_without_inference, tmp_path):
    study = write_study(tmp_path / "killed", infer=False)
    expected = read_result_tables(fitted_without_inference)
    command = [sys.executable, Path(__file__).with_name("forking_fit.py"), "fit", study, "--workers", "1"]
    rng = np.random.default_rng(0)
    kill_count = 0
    fit_count = 0
    log = tmp_path / "stderr.txt"

    def delete_store():
        # A kill just after the last commit leaves a write-ahead log, which an up-to-date fit does not remove.
        for file in list_database_files(study.with_suffix(".duckdb")):
            file.unlink(missing_ok=True)

    with (
        log.open("a") as errors,
        start_process(command, stdin=subprocess.PIPE, stderr=errors, bufsize=1) as driver,
    ):

        def run_until_killed(timeout_seconds):
            print(timeout_seconds, file=driver.stdin)
            ending_state = driver.stdout.readline().strip()
            assert ending_state in ("killed", "finished"), f"{ending_state}\n{log.read_text()}"
            errors.truncate(0)
            return ending_state

        run_until_killed(0)
        start_time = time.monotonic()
        assert run_until_killed(200) == "finished"
        duration = time.monotonic() - start_time
        delete_store()
        while kill_count < 50:
            ending_state = run_until_killed(rng.uniform(0, 0.6 * duration))
            previous_count = fit_count
            fit_count = count_complete_fits(study)
            assert fit_count >= previous_count
            kill_count += ending_state == "killed"
            if ending_state == "finished":
                assert read_result_tables(study) == expected
                delete_store()
                fit_count = 0
        assert run_until_killed(200) == "finished"
    assert read_result_tables(study) == expected


def test_write_ahead_log_is_replayed_by_its_store_and_rejected_without_it(fitted):
    store = fitted.with_suffix(".duckdb")
    script = "import duckdb, os, sys; db = duckdb.connect(sys.argv[1]); db.execute(sys.argv[2]); os._exit(0)"
    subprocess.run([sys.executable, "-c", script, store, "UPDATE fits SET reason = 'logged'"], check=True)
    assert run_command("fit", fitted).exit_code == 0
    assert eclmap.load(fitted).sql("SELECT DISTINCT reason FROM scores").fetchall() == [("logged",)]
    store.unlink()
    result = run_command("fit", fitted)
    assert result.exit_code == 2 and "left from a store that is gone" in result.stderr


@pytest.mark.xdist_group("long fit")
@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, "stdin closes"])
def test_signal_stops_fit_cleanly(tmp_path, signal_number):
    # 90 models cannot finish between the first commit and the signal. Unfitted models cost no time.
    study = write_study(tmp_path, fit={"lmax": 6, "n": 20}, infer=False)
    with start_command("fit", study, "--workers", 1, "--attached", stdin=subprocess.PIPE) as process:
        wait_until(lambda: count_complete_fits(study))
        assert not psutil.Process(process.pid).children()
        if isinstance(signal_number, str):
            process.stdin.close()
        else:
            process.send_signal(signal_number)
        assert process.wait(60) == 128 + (signal.SIGTERM if isinstance(signal_number, str) else signal_number)
        errors = process.stderr.read()
    assert "Finished results are in the store" in errors and "Traceback" not in errors
    assert 0 < count_complete_fits(study) < 90
    assert not get_lease_path(study.with_suffix(".duckdb")).exists()


def test_concurrent_fits_and_readers_share_a_store(tmp_path):
    study = write_study(tmp_path, fit=LARGE_GRID, infer=False)

    def count_score_rows():
        return len(run_command("table", study, "scores", "--csv", "-").parse_csv())

    with start_command("fit", study, "--workers", 1) as first, ExitStack() as resume_stack:
        wait_until(lambda: count_complete_fits(study))
        # Paused between two writes, the first fit cannot finish before the second waits for its lease.
        with connect_store(study.with_suffix(".duckdb")):
            first.send_signal(signal.SIGSTOP)
            resume_stack.callback(first.send_signal, signal.SIGCONT)
            wait_until(lambda: psutil.Process(first.pid).status() == psutil.STATUS_STOPPED)
        with start_command("fit", study) as second:
            first_line = second.stderr.readline()
            row_counts = [count_score_rows()]
            resume_stack.close()
            while first.poll() is None:
                row_counts.append(count_score_rows())
            first_stdout, _ = first.communicate()
            second_stdout, second_stderr = second.communicate(timeout=120)
    assert first.returncode == second.returncode == 0 and first_stdout == second_stdout
    assert f"Waiting for eclmap (process {first.pid}" in first_line and "fitting 46" not in second_stderr
    assert row_counts == sorted(row_counts) and row_counts[0] < 47
    assert count_complete_fits(study) == 47
    assert read_lease_owner(study.with_suffix(".duckdb")) is None


def test_full_quota_is_reported_and_loses_no_results(fitted_without_inference):
    before = count_complete_fits(fitted_without_inference)
    size = fitted_without_inference.with_suffix(".duckdb").stat().st_size
    write_study(fitted_without_inference.parent, fit=LARGE_GRID, infer=False)
    result = run_subprocess(
        "fit",
        fitted_without_inference,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size)),
    )
    assert result.exit_code == 2 and "is full" in result.stderr and "Traceback" not in result.stderr
    assert before <= count_complete_fits(fitted_without_inference) < 47
    assert run_command("fit", fitted_without_inference, "--models", "L6N8").exit_code == 0


def test_export_over_quota_keeps_previous_file(fitted):
    target = fitted.with_name("points.csv")
    target.write_text("previous content")
    set_size_limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9999, 9999))  # noqa: E731
    result = run_subprocess("table", fitted, "points", "--csv", target, preexec_fn=set_size_limit)
    assert result.exit_code == 2 and "full" in result.stderr
    assert target.read_text() == "previous content" and not list(fitted.parent.glob(".*"))


def test_read_only_store_is_readable_and_rejects_new_fits(fitted):
    # Root ignores file permissions, unless it drops CAP_DAC_OVERRIDE.
    prefix = (
        ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] if os.geteuid() == 0 else []
    )
    if prefix and not shutil.which("setpriv"):
        pytest.skip("root needs setpriv to drop CAP_DAC_OVERRIDE")

    def run_unprivileged(*arguments):
        return subprocess.run([*prefix, *COMMAND, *map(str, arguments)], capture_output=True, text=True)

    fitted.with_suffix(".duckdb").chmod(0o444)
    fitted.parent.chmod(0o555)
    try:
        assert "L2N3" in run_unprivileged("table", fitted, "scores").stdout
        assert "Recommended" in run_unprivileged("fit", fitted).stdout
        for options in (["--models", "L3N3"], ["--store", fitted.with_name("new.duckdb")]):
            result = run_unprivileged("fit", fitted, *options)
            assert result.returncode == 2 and "read-only" in result.stderr and "--store" in result.stderr
    finally:
        fitted.parent.chmod(0o755)


def test_kernels_compile_once_without_a_home_directory(tmp_path):
    (tmp_path / "home").write_text("not a directory")
    overrides = {
        "HOME": tmp_path / "home",
        "XDG_CACHE_HOME": tmp_path / "home",
        "TMPDIR": tmp_path,
        "NUMBA_CACHE_DIR": "",
    }
    study = write_study(tmp_path, infer=False)
    environment = os.environ | {name: str(value) for name, value in overrides.items()}
    first, second = (
        run_subprocess("fit", study, "--models", model, env=environment) for model in ("L2N4", "L3N6")
    )
    assert first.exit_code == second.exit_code == 0
    assert "Compiling" in first.stderr and "Compiling" not in second.stderr
