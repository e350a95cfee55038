"""The store's interface for other packages. It exposes no connection to the file."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb

from eclmap.errors import InputError
from eclmap.files import WriteError, find_disk_full_reason, write_atomically
from eclmap.store.alias import create_private_directory
from eclmap.store.connection import DUCKDB_CONFIG, connect_store
from eclmap.store.selection import Query, Selection, build_query
from eclmap.store.views import QueryResult, ViewRegistry, escape_formulas

Relation = duckdb.DuckDBPyRelation
_COPY_LOCK = threading.Lock()  # all of a process's copies use one directory name


class QueryInterrupted(InputError):
    """`Store.interrupt_query` cancelled a user's query."""


class Store:
    """A handle on a store file. Each method opens and closes the file, so no lock is held between calls."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._active_connection: duckdb.DuckDBPyConnection | None = None
        self._interrupt_lock = threading.Lock()

    def __reduce__(self) -> tuple[type[Store], tuple[Path]]:
        # Locks and connections cannot be pickled, so a worker process gets a new handle.
        return Store, (self.path,)

    def get_revision(self) -> tuple[int, int] | None:
        """Return the file's (mtime in ns, size) without taking a lock, or None if the file is absent."""
        with suppress(OSError):
            status = self.path.stat()
            return status.st_mtime_ns, status.st_size
        return None

    def run_queries(self, *queries: Query) -> list[QueryResult]:
        """Run trusted `queries` on one snapshot of the store. Opening the file is most of the cost."""
        with connect_store(self.path) as connection:
            views = ViewRegistry(connection)
            return [views.run_query(query) for query in queries]

    def read_table(self, selection: Selection, table: str, **options: Any) -> QueryResult:
        """Return the rows of `table` for `selection`. `options` are keyword arguments of `build_query`."""
        return self.run_queries(build_query(selection, table, **options))[0]

    def run_user_query(self, query: Query, limit: int | None = None) -> QueryResult:
        """Run an untrusted `query` read-only and return up to `limit` rows. `interrupt_query` cancels it."""
        with self._open_user_query(query) as relation:
            return QueryResult(dict((relation if limit is None else relation.limit(limit)).fetchnumpy()))

    def write_csv(self, query: Query, path: Path) -> None:
        """Write the result of `query` to `path` atomically, with spreadsheet formulas escaped."""
        with write_atomically(path) as temporary_path:
            temporary_path.touch()
            with self._open_user_query(query, temporary_path) as relation:
                escape_formulas(relation).write_csv(
                    str(temporary_path), use_tmp_file=False, compression="none"
                )

    @contextmanager
    def create_temporary_csv(self, query: Query) -> Iterator[Path]:
        """Yield a temporary CSV file of the result of `query`, so that a slow reader holds no lock."""
        with TemporaryDirectory() as directory:
            self.write_csv(query, path := Path(directory) / "table.csv")
            yield path

    def interrupt_query(self) -> None:
        """Cancel the running user query, if any. This method is thread-safe."""
        with self._interrupt_lock:
            if self._active_connection:
                self._active_connection.interrupt()

    def set_mark(self, selection: Selection, model: str, mark: str | None, note: str | None) -> None:
        """Set the `mark` and `note` of `model` in the selected channel. Both persist across refits."""
        key = [selection.study, selection.channel, model]
        with connect_store(self.path, write=True) as connection:
            connection.begin()
            connection.execute("DELETE FROM marks WHERE study = ? AND channel = ? AND model = ?", key)
            connection.execute("INSERT INTO marks VALUES (?, ?, ?, ?, ?)", [*key, mark, note or None])
            connection.commit()

    def copy_to_memory(self, query: Query) -> Relation:
        """Return the result of `query` as an in-memory relation, which holds no lock on the store."""
        with _COPY_LOCK, create_private_directory("copy") as directory:
            file = directory / "table.parquet"
            with self._open_user_query(query, file) as relation:
                relation.write_parquet(str(file), compression="uncompressed", use_tmp_file=False)
            memory_database = duckdb.connect(config=DUCKDB_CONFIG)
            memory_database.execute("CREATE TABLE result AS FROM read_parquet(?)", [str(file)])
        return memory_database.table("result")

    @contextmanager
    def _open_user_query(self, query: Query, *output_paths: Path) -> Iterator[Relation]:
        """Validate `query` and yield its relation, which can write only to `output_paths`."""
        with connect_store(self.path, allowed_paths=output_paths) as connection:
            views = ViewRegistry(connection)
            self._active_connection = connection
            try:
                views.validate_user_sql(query.sql)
                yield views.build_relation(query)
            except duckdb.InterruptException:
                raise QueryInterrupted("The query was stopped.") from None
            except duckdb.IOException as error:
                # The store is attached read-only, so only the output can have filled a disk.
                reason = find_disk_full_reason(str(error))
                for file in output_paths:
                    if reason or str(file) in str(error):
                        raise WriteError(file, reason or str(error)) from error
                raise
            except (
                duckdb.ProgrammingError,
                duckdb.DataError,
                duckdb.NotSupportedError,
                duckdb.PermissionException,
                duckdb.OutOfMemoryException,
                duckdb.HTTPException,
            ) as error:
                raise InputError(str(error)) from error
            finally:
                with self._interrupt_lock:
                    self._active_connection = None
