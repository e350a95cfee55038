"""Removal of superseded runs. DELETE would not shrink the file, so the other runs are copied to a new one."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from eclmap.errors import InputError
from eclmap.files import make_temporary_path
from eclmap.store.alias import alias_database
from eclmap.store.connection import connect_store, create_store, list_database_files, quote_path
from eclmap.store.selection import Selection, build_query
from eclmap.store.views import QueryResult, ViewRegistry
from eclmap.store.writer import acquire_lease

_RUN_TABLES_SQL = (
    "SELECT table_name FROM duckdb_columns() WHERE database_name = 'kept' AND column_name = 'run'"
)


def select_runs(runs: QueryResult, requested: Sequence[str]) -> list[str]:
    """Return the keys to remove from the table `runs`: `requested`, or by default the superseded runs."""
    states = dict(zip(runs["run"], runs["state"], strict=True))
    for key in requested:
        if states.get(key) not in ("superseded", "other study"):
            cause = "is the current run or its variant" if key in states else "is not in this store"
            raise InputError(f"--run {key} {cause}. Name a run that is listed as superseded or other study.")
    return list(requested) or [key for key, state in states.items() if state == "superseded"]


def prune_runs(path: Path, selection: Selection, requested: Sequence[str] = ()) -> list[str]:
    """Remove from the store at `path` the runs that `select_runs` returns, and return their keys.

    All marks are kept.
    """
    path = path.resolve()
    temporary_path = make_temporary_path(path)
    try:
        with acquire_lease(path):
            create_store(temporary_path)
            with (
                alias_database(temporary_path) as alias,
                connect_store(path, write=True, allowed_paths=list_database_files(alias)) as connection,
            ):
                runs = ViewRegistry(connection).run_query(build_query(selection, "runs"))
                removed = select_runs(runs, requested)
                connection.execute("CHECKPOINT store")
                connection.execute(f"ATTACH {quote_path(alias)} AS kept (TYPE duckdb)")
                for (table,) in connection.execute(_RUN_TABLES_SQL).fetchall():
                    copy_sql = f"INSERT INTO kept.main.{table} FROM {table} WHERE run NOT IN ?::VARCHAR[]"
                    connection.execute(copy_sql, [removed])
                connection.execute("DELETE FROM kept.main.variants WHERE variant IN ?::VARCHAR[]", [removed])
                # A list, since a join could disturb the order that makes the rows compress.
                fit_ids = [fit for (fit,) in connection.execute("SELECT fit FROM kept.main.fits").fetchall()]
                connection.execute(
                    "INSERT INTO kept.main.draws FROM draws WHERE fit IN ?::BIGINT[]", [fit_ids]
                )
                connection.execute("INSERT INTO kept.main.marks FROM marks; CHECKPOINT kept; DETACH kept")
                shutil.copymode(path, temporary_path)
                # Replace the old file while it is locked, so that no concurrent mark is lost.
                temporary_path.replace(path)
    finally:
        for file in list_database_files(temporary_path):
            file.unlink(missing_ok=True)
    return removed
