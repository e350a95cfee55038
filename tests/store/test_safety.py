"""Damaged, foreign, locked and old-format stores, and the sandbox of user SQL."""

import errno
import gzip
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import threading
import time
from pathlib import Path

import duckdb
import pytest

import eclmap
from eclmap import InputError
from eclmap.models.block import get_parameter_names
from eclmap.results.queries import build_table_query
from eclmap.results.source import open_source
from eclmap.store import connection, restore
from eclmap.store.lease import LEASE_TTL_SECONDS, get_lease_path
from eclmap.store.selection import TABLES, Query
from eclmap.store.writer import StoreWriter, acquire_lease
from tests.support import ROOT, fetch_records, index_by, run_command, write_study


def execute_sql(path, sql):
    with duckdb.connect(path) as database:
        database.execute(sql)


def read_all_tables(path):
    """Return the rows of every user table of the study or store at `path`, using one connection."""
    source = open_source(path)
    models = ["L2N3", "L2N2"]
    selection = source.build_selection(models=models)
    results = source.store.run_queries(*(build_table_query(selection, name, models) for name in TABLES))
    return {name: result.to_rows() for name, result in zip(TABLES, results, strict=True)}


def corrupt_bytes(path):
    data = bytearray(path.read_bytes())
    data[20000::4099] = bytes(len(data[20000::4099]) * [0xAA])
    path.write_bytes(data)


def replace_with_sqlite(path):
    path.unlink()
    with sqlite3.connect(path) as database:
        database.execute("CREATE TABLE t (x)")


CORRUPTIONS = {
    "text": (lambda path: path.write_text("time,flux\n1,2\n"), "not an eclmap store"),
    "empty": (lambda path: path.write_bytes(b""), "not an eclmap store"),
    "sqlite": (replace_with_sqlite, "not an eclmap store"),
    "another database": (lambda path: execute_sql(path, "DROP TABLE eclmap"), "not an eclmap store"),
    "newer": (lambda path: execute_sql(path, "UPDATE eclmap SET format = 99"), "newer eclmap"),
    "truncated": (lambda path: os.truncate(path, 30000), "damaged"),
    "corrupted bytes": (corrupt_bytes, "damaged"),
    "missing table": (lambda path: execute_sql(path, "DROP TABLE fits"), "damaged"),
}


@pytest.mark.parametrize("corruption", CORRUPTIONS)
def test_unusable_store_is_reported_and_not_modified(fitted, corruption):
    store = fitted.with_suffix(".duckdb")
    corrupt_store, expected_message = CORRUPTIONS[corruption]
    corrupt_store(store)
    before = store.read_bytes()
    for arguments in (["fit", fitted], ["table", fitted, "scores"], ["table", store, "scores"]):
        result = run_command(*arguments)
        assert result.exit_code == 2 and expected_message in result.stderr and str(store) in result.stderr
    assert store.read_bytes() == before


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM fits",
        "COPY (SELECT 1) TO '{store}' (USE_TMP_FILE false)",
        "SELECT 1; COPY (SELECT 1) TO '{directory}/out.csv'",
        "EXPLAIN ANALYZE COPY (SELECT 1) TO '{store}'",
        "FROM read_csv('{directory}/curve.csv')",
        "FROM glob('{directory}/*')",
        "FROM '{directory}/curve.csv'",
        "ATTACH '{directory}/new.duckdb'",
        "SET enable_external_access = true",
        "FROM query('DELETE FROM fits')",
        "SELEKT 1",
        "",
    ],
)
def test_user_sql_cannot_write_or_access_files(fitted, sql):
    before = {path: path.read_bytes() for path in fitted.parent.iterdir()}
    result = run_command(
        "sql", fitted, sql.format(store=fitted.with_suffix(".duckdb"), directory=fitted.parent)
    )
    assert (result.exit_code, result.stdout) == (2, "")
    assert {path: path.read_bytes() for path in fitted.parent.iterdir()} == before


def test_stored_view_cannot_read_files(fitted):
    store = fitted.with_suffix(".duckdb")
    secret = fitted.with_name("secret.txt")
    secret.write_text("private")
    columns = "'Test b' AS study, 0 AS channel, 'L2N3' AS model, 'keep' AS mark, content AS note"
    execute_sql(store, f"DROP TABLE marks; CREATE VIEW marks AS SELECT {columns} FROM read_text('{secret}')")
    result = run_command("table", store, "scores")
    assert result.exit_code == 2 and "private" not in result.stdout + result.stderr


def test_long_query_can_be_interrupted(fitted):
    source = open_source(fitted)
    finished = threading.Event()

    def interrupt_repeatedly():
        while not finished.wait(0.1):
            source.store.interrupt_query()

    threading.Thread(target=interrupt_repeatedly).start()
    try:
        with pytest.raises(InputError, match="stopped"):
            source.store.run_user_query(
                Query(source.selection, "SELECT sum(hash(range)) FROM range(1e13::BIGINT)")
            )
    finally:
        finished.set()


@pytest.mark.slow
def test_lock_of_another_process_is_awaited_and_named_on_timeout(fitted, monkeypatch):
    script = "import duckdb, sys; database = duckdb.connect(sys.argv[1]); print(flush=True); sys.stdin.read()"
    command = [sys.executable, "-c", script, fitted.with_suffix(".duckdb")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        with monkeypatch.context() as patch:
            patch.setattr(connection, "LOCK_TIMEOUT_SECONDS", 0.3)
            result = run_command("table", fitted, "scores")
        assert result.exit_code == 2 and f"PID {other.pid}" in result.stderr
        threading.Timer(0.3, other.stdin.close).start()
        assert run_command("table", fitted, "scores").exit_code == 0


def test_remote_lease_blocks_access_until_expiry(fitted):
    lease = get_lease_path(fitted.with_suffix(".duckdb"))
    lease.write_text(
        json.dumps({"host": "node17", "pid": 4242, "user": "astro", "token": "", "progress": {}})
    )
    for arguments in (["fit", fitted, "--models", "L3N3"], ["table", fitted, "scores"]):
        result = run_command(*arguments)
        assert result.exit_code == 2 and "4242 of astro on node17" in result.stderr
    os.utime(lease, (time.time() - LEASE_TTL_SECONDS - 1,) * 2)
    assert run_command("fit", fitted, "--models", "L3N3").exit_code == 0
    assert not lease.exists()


def test_commit_fails_after_lease_is_lost(fitted):
    source = open_source(fitted)
    scores = eclmap.load(fitted).table("scores").fetchall()
    with acquire_lease(source.store.path) as lease:
        writer = StoreWriter(source.store.path, lease)
        writer.add_run(source.run, eclmap.observe(source.run.study))
        # Simulate another fit that acquired the expired lease, finished and released it.
        get_lease_path(source.store.path).unlink()
        with pytest.raises(InputError, match="took over"):
            writer.commit()
    assert eclmap.load(fitted).table("scores").fetchall() == scores


def test_prune_keeps_run_shared_with_a_differently_named_study(fitted):
    store = fitted.with_suffix(".duckdb")
    scores = eclmap.load(fitted).table("scores").fetchall()
    for settings in ({}, {"infer": False, "draws": 400}):
        other_study = write_study(fitted.parent / "other", fit=settings, name="Other b")
        eclmap.fit(other_study, store, models="smooth")
    assert "Nothing is superseded" in run_command("prune", other_study, "--store", store, "--yes").stdout
    assert eclmap.load(fitted).table("scores").fetchall() == scores


@pytest.mark.slow
def test_forked_child_can_open_stores_after_multithreaded_write(fitted):
    script = """if True:
        import os, pathlib, signal, sys
        from eclmap.store.connection import connect_store
        store = pathlib.Path(sys.argv[1])
        with connect_store(store, write=True, thread_count=2):
            pass
        if not os.fork():
            signal.alarm(60)
            for number in range(8):
                with connect_store(store, allowed_paths=[store.with_name(str(number))]):
                    pass
            os._exit(0)
        sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
    """
    assert subprocess.run([sys.executable, "-c", script, fitted.with_suffix(".duckdb")]).returncode == 0


def raise_link_error(source, target):
    raise OSError(errno.EPERM, os.strerror(errno.EPERM))


def test_fit_and_prune_work_without_hard_links(fitted_without_inference, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "link", raise_link_error)
    study = write_study(tmp_path / "exfat", infer=False)
    actual = eclmap.fit(study, models="L2N3").table("points", "L2N3").fetchall()
    assert actual == eclmap.load(fitted_without_inference).table("points", "L2N3").fetchall()
    assert run_command("prune", study, "--yes").exit_code == 0
    assert sorted(path.name for path in study.parent.iterdir()) == ["curve.csv", "study.duckdb", "study.toml"]


@pytest.mark.parametrize("link", [os.link, raise_link_error])
def test_create_store_does_not_replace_concurrently_created_file(tmp_path, monkeypatch, link):
    def link_after_concurrent_creation(source, target):
        target.write_text("the other fit's store")
        link(source, target)

    monkeypatch.setattr(os, "link", link_after_concurrent_creation)
    connection.create_store(tmp_path / "new.duckdb")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["the other fit's store"]


def test_store_is_readable_without_study_and_data_files(fitted, tmp_path):
    expected = read_all_tables(fitted)
    moved_store = Path(shutil.move(fitted.with_suffix(".duckdb"), tmp_path / "it's sent.duckdb"))
    shutil.rmtree(fitted.parent)
    assert read_all_tables(moved_store) == expected
    assert fetch_records(eclmap.load(moved_store).table("scores", "L2N3,L2N2")) == expected["scores"]


@pytest.mark.slow
def test_prune_removes_superseded_runs_only_with_yes(fitted):
    store = fitted.with_suffix(".duckdb")
    source = open_source(fitted)
    source.store.set_mark(source.build_selection(channel=0), "L2N3", "keep", "mine")
    other = write_study(fitted.parent / "other", fit={"draws": 400}, infer=False, name="Another b")
    eclmap.fit(other, store, models=["L1N1"])
    results = eclmap.fit(write_study(fitted.parent, fit={"seed": 1, "n": 2, "draws": 400}))
    expected = {name: results.table(name).fetchall() for name in ("scores", "summary", "checks")}
    size = store.stat().st_size
    assert "Nothing was removed" in run_command("prune", fitted).stdout
    assert [row["state"] for row in fetch_records(results.table("runs"))].count("superseded") == 1
    assert run_command("prune", fitted, "--yes").exit_code == 0
    assert sorted(row["state"] for row in fetch_records(results.table("runs"))) == [
        "current",
        "other study",
    ]
    assert {name: results.table(name).fetchall() for name in expected} == expected
    assert store.stat().st_size < size
    assert sorted(path.name for path in fitted.parent.iterdir()) == [
        "curve.csv",
        "other",
        "study.duckdb",
        "study.toml",
    ]


ARCHIVES = sorted((ROOT / "tests/stores").glob("*.duckdb.gz"))


def extract_archive(archive, directory):
    store = directory / archive.stem
    store.write_bytes(gzip.decompress(archive.read_bytes()))
    return store


def read_format(store):
    with duckdb.connect(store, read_only=True) as database:
        return database.execute("SELECT format FROM eclmap").fetchone()[0]


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.name)
def test_released_format_reads_identically_before_and_after_migration(archive, tmp_path):
    store = extract_archive(archive, tmp_path)
    before = verify_contents(store, archive)
    assert store.read_bytes() == gzip.decompress(archive.read_bytes())
    source = open_source(store)
    source.store.set_mark(source.build_selection(channel=0), "L2N3", "keep", "a note")
    assert read_format(store) == connection.FORMAT
    assert verify_contents(store, archive) == before


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.name)
@pytest.mark.slow
def test_released_format_can_be_pruned(archive, tmp_path):
    store = extract_archive(archive, tmp_path)
    assert run_command("prune", store, "--yes").exit_code == 0
    verify_contents(store, archive)

    run_count = len(fetch_records(eclmap.load(store).table("runs")))
    study = write_study(tmp_path / "other", fit={"draws": 400}, name="Kept b (simulated)")
    results = eclmap.fit(study, store, models=["L1N1"])
    scores = results.table("scores").fetchall()
    # An equal study name is not enough to supersede the stored runs.
    assert run_command("prune", study, "--store", store, "--yes").exit_code == 0
    other_runs = [row["run"] for row in fetch_records(results.table("runs")) if row["state"] == "other study"]
    assert len(other_runs) == run_count
    assert run_command("prune", study, "--store", store, "--run", *other_runs, "--yes").exit_code == 0
    assert [row["state"] for row in fetch_records(results.table("runs"))] == ["current"]
    assert results.table("scores").fetchall() == scores


def verify_contents(store, archive):
    """Assert that `store` matches the JSON beside `archive`, and return its tables and verdict."""
    expected = json.loads(archive.with_name(archive.name.replace(".duckdb.gz", ".json")).read_text())
    results = eclmap.load(store)
    tables = read_all_tables(store)
    assert {name: len(tables[name]) for name in expected["rows"]} == expected["rows"]
    scores = index_by("model", results.table("scores", channel=0))
    assert {name: row["elpd"] for name, row in scores.items()} == pytest.approx(expected["elpd"], rel=1e-13)
    assert results.table("points", ["L2N3"], channel=0).fetchnumpy()["elpd"].sum() == pytest.approx(
        expected["elpd"]["L2N3"]
    )
    assert results.draws("L2N3")["c1"].mean() == pytest.approx(expected["mean_c1"], rel=1e-12)
    assert results.draws("L2N3")["s_corr"][0, 0] == pytest.approx(expected["first_level"], rel=1e-9)
    assert (scores["L2N3"]["mark"], scores["L2N3"]["note"]) == ("keep", "a note")
    source = open_source(store)
    problem = restore.load_channel_problem(source.store, source.build_selection(channel=0))
    assert get_parameter_names(problem.blocks) == tuple(expected["names"])
    return tables, results.verdict()


def test_current_format_has_an_archived_store():
    assert (ROOT / f"tests/stores/format-{connection.FORMAT}.duckdb.gz").exists()
