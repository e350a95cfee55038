r"""Symbolic links through which DuckDB can open a database whose real path it would misparse.

DuckDB treats `\` as a separator. It treats `?` as the start of a URL's query and inserts `.wal` before it,
which puts the write-ahead log of `a?b/store` in the missing directory `a.wal?b`.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from secrets import token_hex
from tempfile import gettempdir

_PROCESS_TOKEN = token_hex(8)


def needs_alias(path: Path) -> bool:
    """Return whether DuckDB would misparse the resolved `path`."""
    return "?" in str(path) or "\\" in str(path)


@contextmanager
def create_private_directory(key: str) -> Iterator[Path]:
    """Yield a temporary directory whose name depends only on this process and `key`.

    Allowing a new path requires a new DuckDB instance, so a repeatable name saves the startup time.
    """
    directory = Path(gettempdir()).resolve() / f"eclmap-{_PROCESS_TOKEN}-{os.getpid()}-{key}"
    directory.mkdir(mode=0o700)
    try:
        yield directory
    finally:
        shutil.rmtree(directory)


@contextmanager
def alias_database(path: Path) -> Iterator[Path]:
    """Yield the resolved `path`, or a temporary symbolic link to it if `needs_alias(path)`.

    The link opens the same file and takes the same lock. Its write-ahead log is temporary too, so a write
    is durable only from its CHECKPOINT, which is atomic.
    """
    path = path.resolve()
    if not needs_alias(path):
        yield path
        return
    with create_private_directory(sha256(bytes(path)).hexdigest()[:16]) as directory:
        # DuckDB replaces a link by its realpath(), and keeps it only if that fails. A link that passes
        # through the descriptor of a deleted directory fails there, and the kernel still follows it.
        deleted = directory / "deleted"
        deleted.mkdir()
        descriptor = os.open(deleted, os.O_RDONLY)
        try:
            deleted.rmdir()
            link = directory / "store.duckdb"
            link.symlink_to(f"/proc/self/fd/{descriptor}/{path.relative_to(deleted, walk_up=True)}")
            yield link
        finally:
            os.close(descriptor)
