"""Short-lived connections to a store, and its creation and migration."""

import errno
import fcntl
import os
import re
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cache, lru_cache
from pathlib import Path

import duckdb

from eclmap.files import make_temporary_path
from eclmap.store.alias import alias_database, needs_alias
from eclmap.store.errors import (
    ATTACHED_MESSAGE,
    FILE_ERRORS,
    LOCK_OWNER_PATTERN,
    LOCKED_MESSAGE,
    StoreError,
    build_newer_format_error,
    build_not_a_store_error,
    translate_error,
)
from eclmap.store.lease import validate_lease_host

FORMAT = 4
LOCK_TIMEOUT_SECONDS = 30.0
DUCKDB_CONFIG: dict[str, str | bool | int | float | list[str]] = {
    # A single thread scans rows in a fixed order, so floating-point results are reproducible.
    "threads": 1,
    "storage_compatibility_version": "v1.5.0",
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "temp_directory": "",
}
# Closing any handle on the file drops this process's lock, so a process opens its stores one at a time.
_MUTEX = threading.RLock()


@contextmanager
def connect_store(
    path: Path, *, write: bool = False, allowed_paths: Sequence[Path] = (), thread_count: int = 1
) -> Iterator[duckdb.DuckDBPyConnection]:
    """Yield a connection to the store at `path`, waiting up to `LOCK_TIMEOUT_SECONDS` for its file lock.

    The connection can access only the store and `allowed_paths`, and no network. File errors raise
    StoreError. Use a `thread_count` above 1 only for inserts: it makes sums nondeterministic.
    """
    with _MUTEX, alias_database(path) as alias:
        engine = _get_engine(alias, tuple(allowed_paths), thread_count)
        try:
            _attach_store(engine, path, alias, write)
            stored_format = _read_format(path, engine)
            is_outdated = stored_format < FORMAT
            # Reads of the current format share a connection and its views. Others get a new cursor.
            with engine.cursor() if write or is_outdated else nullcontext(engine) as connection:
                connection.execute("USE store")
                try:
                    if is_outdated:
                        _migrate_store(connection, stored_format, write)
                    yield connection
                except duckdb.CatalogException:
                    with engine.cursor() as new_connection:
                        _validate_tables(path, new_connection)
                    raise
                if write:
                    # Closing also checkpoints, but would not report a full disk.
                    connection.execute("CHECKPOINT store")
            engine.execute("USE memory; DETACH store")
        except BaseException as error:
            # After any error or signal, closing rolls back the transaction and releases the lock.
            _get_engine.cache_clear()
            engine.close()
            if isinstance(error, (OSError, *FILE_ERRORS)):
                raise translate_error(path, error) from error
            raise


def quote_path(path: Path) -> str:
    """Return `path` as an SQL string literal, for ATTACH, which takes no parameters."""
    return "'" + str(path).replace("'", "''") + "'"


def list_database_files(path: Path) -> list[Path]:
    """Return the database `path` and the paths of its write-ahead logs."""
    return [path, *(Path(f"{path}.wal{suffix}") for suffix in ("", ".checkpoint", ".recovery"))]


@lru_cache(maxsize=6)  # one each for reading, writing and copying, for a script that compares two stores
def _get_engine(store: Path, allowed_paths: tuple[Path, ...], thread_count: int) -> duckdb.DuckDBPyConnection:
    """Return a cached DuckDB instance that can access only `store` and `allowed_paths`.

    Starting an instance takes ten times as long as attaching a store. An idle one holds no file or lock.
    """
    engine = duckdb.connect(config=DUCKDB_CONFIG | {"threads": thread_count})
    engine.execute(
        "SET allowed_paths = ?", [[str(file) for file in (*list_database_files(store), *allowed_paths)]]
    )
    engine.execute("SET enable_external_access = false; SET lock_configuration = true")
    return engine


# A forked child would inherit the instances without their threads, and deadlock on closing one.
os.register_at_fork(before=_get_engine.cache_clear)


def create_store(path: Path) -> None:
    """Create an empty store at `path` atomically, unless `path` exists."""
    if path.exists():
        return
    target = path.resolve()
    if Path(f"{target}.wal").exists():
        raise StoreError(f"{target}.wal is left from a store that is gone. Put the store back, or delete it.")
    temporary_path = make_temporary_path(target)
    try:
        with (
            alias_database(temporary_path) as alias,
            duckdb.connect(f"duckdb:{alias}", config=DUCKDB_CONFIG) as connection,
        ):
            connection.execute(
                f"BEGIN; {_read_schema()} INSERT INTO eclmap VALUES ({FORMAT}); COMMIT; CHECKPOINT"
            )
        with _MUTEX:
            _publish_if_absent(temporary_path, target)
    except (OSError, duckdb.Error) as error:
        if LOCKED_MESSAGE in str(error):
            _validate_locking(path, temporary_path)
        raise translate_error(path, error) from error
    finally:
        for temporary_file in list_database_files(temporary_path):
            if temporary_file.exists():
                temporary_file.unlink()


def _publish_if_absent(temporary_path: Path, target: Path) -> None:
    """Give `temporary_path` the name `target`, unless a concurrent fit has created `target`."""
    try:
        os.link(temporary_path, target)
    except FileExistsError:
        pass
    except OSError:
        # exFAT and many network shares have no hard links. A rename overwrites, so it needs a lock.
        directory_descriptor = os.open(target.parent, os.O_RDONLY)
        try:
            fcntl.flock(directory_descriptor, fcntl.LOCK_EX)
            if not target.exists():
                temporary_path.rename(target)
        finally:
            os.close(directory_descriptor)


def is_database(path: Path) -> bool:
    """Return whether `path` has DuckDB's magic bytes.

    DuckDB itself would also open a CSV file, and would download an extension for an SQLite file.
    """
    if not path.is_file():
        return False
    with _MUTEX, path.open("rb") as file:
        return file.read(12)[8:] == b"DUCK"


def _attach_store(connection: duckdb.DuckDBPyConnection, path: Path, alias: Path, write: bool) -> None:
    """Attach `path` through its `alias` as "store", retrying while another process holds the lock."""
    if not path.exists():
        raise StoreError(f"There is no store at {path}. Create one with eclmap fit.")
    if not is_database(path):
        raise build_not_a_store_error(path)
    if needs_alias(path.resolve()) and (wal_path := Path(f"{path.resolve()}.wal")).exists():
        raise StoreError(
            f"{wal_path} holds results of a killed job, which DuckDB cannot recover from a path with "
            "? or \\. Move it and the store to a path without them, run eclmap fit there, and move the "
            "store back."
        )
    deadline = time.monotonic() + LOCK_TIMEOUT_SECONDS
    while True:
        validate_lease_host(path)
        try:
            options = f"TYPE duckdb, READ_ONLY {not write}"
            connection.execute(f"ATTACH {quote_path(alias)} AS store ({options}); USE store")
            return
        except duckdb.Error as error:
            if ATTACHED_MESSAGE in str(error):
                raise StoreError(
                    f"This program holds its own DuckDB connection to {path}. Close it."
                ) from error
            if LOCKED_MESSAGE not in str(error):
                raise translate_error(path, error) from error
            _validate_locking(path, path)
            if time.monotonic() > deadline:
                owner_match = re.search(LOCK_OWNER_PATTERN, str(error))
                program = owner_match[1] if owner_match else "another program"
                raise StoreError(
                    f"{path} has been locked for {LOCK_TIMEOUT_SECONDS:.0f} s by {program}. "
                    "Close it there and try again. Finished results are safe."
                ) from error
        time.sleep(0.01)


def _validate_locking(store: Path, probe: Path) -> None:
    """Raise StoreError if the file `probe`, which is `store` or beside it, cannot be locked at all.

    DuckDB reports that with the same message as a lock conflict, and cannot write without a lock.
    """
    with probe.open("rb") as file:
        try:
            fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError as error:
            if error.errno not in (errno.EAGAIN, errno.EACCES):
                raise StoreError(
                    f"Cannot use {store}: its file system does not support file locks ({error.strerror}), "
                    "which DuckDB needs. Nothing was changed. Give --store a path on another file system, "
                    "such as a local disk, and copy any existing store there first."
                ) from error


def _read_format(path: Path, connection: duckdb.DuckDBPyConnection) -> int:
    """Return the format number of the attached store. Raise StoreError if it is absent or above FORMAT."""
    try:
        # A result that is not fetched to its end would keep its transaction open.
        (stored_format,), *_ = connection.execute("SELECT format FROM eclmap").fetchall()
    except duckdb.CatalogException, duckdb.BinderException, ValueError:
        stored_format = None
    if not isinstance(stored_format, int):
        raise build_not_a_store_error(path)
    if stored_format > FORMAT:
        raise build_newer_format_error(path)
    return stored_format


def _migrate_store(connection: duckdb.DuckDBPyConnection, stored_format: int, write: bool) -> None:
    """Upgrade the store from `stored_format`: in the file if `write`, otherwise in temporary tables."""
    migrations = _read_migrations(stored_format)
    if write:
        connection.execute(f"BEGIN; {migrations} UPDATE eclmap SET format = {FORMAT}; COMMIT")
    else:
        connection.execute(
            re.sub(r"ALTER TABLE .*", "", migrations).replace("CREATE TABLE", "CREATE TEMP TABLE")
        )


def _validate_tables(path: Path, connection: duckdb.DuckDBPyConnection) -> None:
    table_names = {
        name for (name,) in connection.execute("SELECT table_name FROM duckdb_tables()").fetchall()
    }
    if missing := set(re.findall(r"CREATE TABLE (\w+)", _read_schema())) - table_names:
        raise translate_error(path, LookupError(f"It has no table {min(missing)}."))


def _read_schema() -> str:
    return _read_sql("schema") + _read_migrations(1)


def _read_migrations(stored_format: int) -> str:
    """Return the SQL that upgrades a store from `stored_format` to FORMAT."""
    return "".join(_read_sql(f"format{number}") for number in range(stored_format + 1, FORMAT + 1))


@cache
def _read_sql(name: str) -> str:
    return Path(__file__).with_name(f"{name}.sql").read_text(encoding="utf-8")
