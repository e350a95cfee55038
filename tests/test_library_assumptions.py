"""Undocumented library behavior that eclmap relies on.

These tests must pass previous_directory a version cap is raised.
"""

import asyncio
import os
import re
import struct
import subprocess
import sys
from pathlib import Path

import duckdb
import numba
import plotext
import pytest
from textual.app import App

from eclmap.inference import jit
from eclmap.store import connection
from eclmap.store.connection import connect_store, create_store
from eclmap.store.errors import StoreError, translate_error
from eclmap_tui.app.hangup import make_driver_class
from eclmap_tui.app.widgets.chart_renderer import _draw_signal


def test_numba_caches_a_kernel_in_the_directory_set_at_decoration_time(tmp_path, monkeypatch):
    monkeypatch.setattr(jit, "_find_cache_directory", lambda: tmp_path)
    previous_directory = numba.config.CACHE_DIR

    def double_value(x):
        return 2 * x

    first, second = jit.jit_kernel(double_value), jit.jit_kernel(double_value)
    assert previous_directory == numba.config.CACHE_DIR
    assert first(2) == second(2) == 4
    assert Path(first.stats.cache_path).is_relative_to(tmp_path)
    assert first.stats.cache_misses and second.stats.cache_hits


def test_plotext_output_is_unchanged_without_its_color_search(monkeypatch):
    figure = plotext.figure
    searches = []
    signal_class = type(figure.signal([0], [0]))
    search = signal_class._get_unique_pixels
    monkeypatch.setattr(
        signal_class, "_get_unique_pixels", lambda signal: searches.append(1) or search(signal)
    )

    def render_plot(add):
        figure.clear()
        figure.plot_size(30, 10)
        add(figure.signal([0, 1, 2], [1, 0, 2], marker=plotext.marker("x", plotext.pixel((200, 30, 30)))))
        return figure.build().string()

    actual = render_plot(lambda signal: _draw_signal(figure, signal))
    assert not searches
    assert actual == render_plot(figure.draw) and searches


@pytest.mark.slow
def test_textual_driver_writes_to_the_given_file():
    code = "from tests.test_library_assumptions import draw_into_list; draw_into_list()"
    process = subprocess.run(
        [sys.executable, "-c", code],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=120,
        cwd=Path(__file__).parents[1],
    )
    assert "a frame" in process.stdout and process.stderr == ""


def draw_into_list():
    """Draw a frame into a list and print it. The driver replaces signal handlers, so use a subprocess."""
    os.dup2(os.openpty()[1], 0)

    class Output(list):
        write = list.append

        def flush(self):
            pass

    async def draw_frame(output):
        driver = make_driver_class(output)(App())
        driver.start_application_mode()
        driver.write("a frame")
        driver.stop_application_mode()
        driver.close()
        print(output)

    asyncio.run(draw_frame(Output()))


@pytest.fixture
def store(tmp_path):
    create_store(tmp_path / "store.duckdb")
    return tmp_path / "store.duckdb"


def get_connection_error(path):
    """Return the message of the StoreError that connecting to `path` must raise."""
    with pytest.raises(StoreError) as raised, connect_store(path):
        pass
    return str(raised.value)


@pytest.mark.slow
def test_duckdb_reports_the_pid_that_holds_the_lock(store, monkeypatch):
    monkeypatch.setattr(connection, "LOCK_TIMEOUT_SECONDS", 0.0)
    script = "import duckdb, sys; db = duckdb.connect(sys.argv[1]); print(flush=True); sys.stdin.read()"
    command = [sys.executable, "-c", script, store]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as lock_holder:
        lock_holder.stdout.readline()
        assert re.search(rf"has been locked .*\(PID {lock_holder.pid}\)", get_connection_error(store))


def test_duckdb_reports_a_connection_in_this_process(store):
    with duckdb.connect(store):
        assert "its own DuckDB connection" in get_connection_error(store)


def test_duckdb_reports_a_newer_storage_format(store):
    # The file begins with a checksum, "DUCK", and the version of its storage format.
    content = b"DUCK" + struct.pack("<Q", 500) + store.read_bytes()[20:]
    store.write_bytes(bytes(8) + content)
    checksum = re.search(r"computed checksum (\d+)", get_connection_error(store))[1]
    store.write_bytes(struct.pack("<Q", int(checksum)) + content)
    assert "newer eclmap" in get_connection_error(store)


def test_duckdb_includes_the_operating_system_error(store):
    for path in (store.with_name("absent") / "new.duckdb", store / "new.duckdb"):
        with pytest.raises(duckdb.Error) as raised:
            duckdb.connect(path)
        assert "missing, read-only or lacks permissions" in str(translate_error(path, raised.value))
