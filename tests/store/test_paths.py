"""Paths with characters that DuckDB, SQL or a glob treats specially, and file systems without locks."""

import errno
import os
import shutil
import signal
import subprocess
import sys

import pytest

import eclmap
from eclmap.store import connection
from tests.support import fetch_records, run_command, run_subprocess, write_study

SPECIAL_NAMES = [pytest.param("what?", marks=pytest.mark.slow), "*[0]#%20 'single' \"double\" ?\\"]
# Fails every record lock with the errno LOCK_ERRNO, as NFS without lockd and Lustre without flock do.
NO_LOCKS_SOURCE = """
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>
int fcntl(int descriptor, int command, ...) {
    va_list arguments;
    va_start(arguments, command);
    long argument = va_arg(arguments, long);
    va_end(arguments);
    if (command != F_SETLK && command != F_SETLKW && command != F_GETLK)
        return syscall(SYS_fcntl, descriptor, command, argument);
    errno = LOCK_ERRNO;
    return -1;
}
int fcntl64(int, int, ...) __attribute__((alias("fcntl")));
"""


def list_tree(directory):
    return sorted(str(path.relative_to(directory)) for path in directory.rglob("*"))


def copy_store(study, directory):
    directory.mkdir()
    return shutil.copy(study.with_suffix(".duckdb"), directory / "study.duckdb")


@pytest.mark.parametrize("name", SPECIAL_NAMES)
@pytest.mark.slow
def test_special_characters_in_paths_change_no_result(fitted_once, tmp_path, name):
    study = tmp_path / name / f"{name}.toml"
    # The second run supersedes the first, and has the settings of `fitted_once`.
    for settings in ({"infer": False, "draws": 400}, {}):
        write_study(study.parent, fit=settings).rename(study)
        assert run_command("fit", study, "--models", "L2N3", "--workers", 1).exit_code == 0
    assert run_command("prune", study, "--yes").exit_code == 0
    assert [row["state"] for row in fetch_records(eclmap.load(study).table("runs"))] == ["current"]

    table_options = ("points", "--models", "L2N3", "--csv")
    expected = run_command("table", fitted_once, *table_options, "-").stdout
    assert (
        run_command(
            "table", study.with_suffix(".duckdb"), *table_options, study.with_suffix(".csv")
        ).exit_code
        == 0
    )
    assert study.with_suffix(".csv").read_text() == expected
    assert run_command("export", study, "arviz", "-o", study.with_suffix(".nc")).exit_code == 0
    assert run_command("export", study, "map", "-o", study.parent / name).exit_code == 0
    expected_names = ["curve.csv", name, *(name + suffix for suffix in (".toml", ".duckdb", ".csv", ".nc"))]
    assert sorted(path.name for path in study.parent.iterdir()) == sorted(expected_names)
    assert list(tmp_path.iterdir()) == [study.parent]


@pytest.mark.slow
def test_aliased_store_is_locked_during_a_write_and_intact_after_sigkill(fitted_once, tmp_path, monkeypatch):
    store = copy_store(fitted_once, tmp_path / "what?")
    script = """if True:
        import pathlib, sys
        from eclmap.store.connection import connect_store
        with connect_store(pathlib.Path(sys.argv[1]), write=True) as connection:
            connection.execute("DELETE FROM pointwise")
            print(flush=True)
            sys.stdin.read()
    """
    monkeypatch.setattr(connection, "LOCK_TIMEOUT_SECONDS", 0.0)
    command = [sys.executable, "-c", script, store]
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment) as writer:
        writer.stdout.readline()
        result = run_command("table", store, "scores")
        writer.send_signal(signal.SIGKILL)
    assert f"PID {writer.pid}" in result.stderr
    assert (
        eclmap.load(store).table("points").fetchall() == eclmap.load(fitted_once).table("points").fetchall()
    )


def test_write_ahead_log_beside_an_aliased_store_is_not_ignored(fitted_once, tmp_path):
    store = copy_store(fitted_once, tmp_path / "what?")
    store.with_suffix(".duckdb.wal").write_bytes(b"log")
    result = run_command("table", store, "scores")
    assert result.exit_code == 2 and "study.duckdb.wal holds results of a killed job" in result.stderr


@pytest.mark.skipif(not shutil.which("cc"), reason="the mock of fcntl needs a C compiler")
@pytest.mark.parametrize("code", [errno.ENOLCK, errno.ENOTSUP])
@pytest.mark.slow
def test_file_system_without_locks_is_named_as_the_cause(fitted, tmp_path, code):
    library = tmp_path / "no_locks.so"
    compiler = ["cc", "-shared", "-fPIC", f"-DLOCK_ERRNO={code}", "-o", library, "-x", "c", "-"]
    subprocess.run(compiler, input=NO_LOCKS_SOURCE, text=True, check=True)
    expected_tree = list_tree(fitted.parent)
    write_study(fitted.parent, fit={"seed": 1})
    for store in (fitted.with_suffix(".duckdb"), fitted.with_name("new.duckdb")):
        result = run_subprocess(
            "fit", fitted, "--store", store, env=os.environ | {"LD_PRELOAD": str(library)}
        )
        assert result.exit_code == 2 and "--store" in result.stderr
        assert f"does not support file locks ({os.strerror(code)})" in result.stderr
    assert list_tree(fitted.parent) == expected_tree
