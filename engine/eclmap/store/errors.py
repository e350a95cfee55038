"""`StoreError`, and the translation of the errors of DuckDB and the OS to it."""

import errno
import os
import re
from pathlib import Path

import duckdb

from eclmap.errors import InputError
from eclmap.files import find_disk_full_reason

FILE_ERRORS = (
    duckdb.IOException,
    duckdb.FatalException,
    duckdb.InternalException,
    duckdb.SerializationException,
    duckdb.TransactionException,
)

# DuckDB raises one exception type for these errors, with no code, so only the messages distinguish them.
# The messages are not a stable interface: DuckDB's version is capped, and a test reproduces each one.
LOCKED_MESSAGE = "Could not set lock"
ATTACHED_MESSAGE = "already attached"
_NEWER_VERSION_PATTERN = "version number|newer version"
LOCK_OWNER_PATTERN = r"lock is held in (.*?\(PID \d+\)( by user [\w.-]*\w)?)"
# For these, DuckDB's message includes `os.strerror`.
_ACCESS_ERRNOS = (errno.EACCES, errno.EROFS, errno.EPERM, errno.ENOENT, errno.ENOTDIR)


class StoreError(InputError):
    """The store is missing, locked, damaged or of an unsupported format."""


def translate_error(path: Path, error: Exception) -> StoreError:
    """Convert an `error` of DuckDB or the OS on `path` to a StoreError that names the cause and remedy."""
    message = str(error).splitlines()[0]
    if find_disk_full_reason(message):
        return StoreError(
            f"The disk or quota that holds {path} is full. Finished results are safe. Free space and run "
            "the command again, or choose another path with --store."
        )
    if any(os.strerror(code) in message for code in _ACCESS_ERRNOS):
        return StoreError(
            f"Cannot use {path}: the file or its directory is missing, read-only or lacks permissions. "
            "Nothing was changed. Choose a writable path with --store."
        )
    if re.search(_NEWER_VERSION_PATTERN, message):
        return build_newer_format_error(path)
    return StoreError(
        f"{path} is damaged and was left as it is. Restore a copy, or move it away and fit again. ({message})"
    )


def build_not_a_store_error(path: Path) -> StoreError:
    return StoreError(
        f"{path} is not an eclmap store, and was left as it is. Name another file with --store."
    )


def build_newer_format_error(path: Path) -> StoreError:
    return StoreError(
        f"{path} was written by a newer eclmap, and was left as it is. Upgrade eclmap to open it."
    )
