"""Atomic writes of one file or a set of files."""

import errno
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from eclmap.errors import InputError

_DISK_FULL_CODES = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class WriteError(InputError):
    """A failure to write `path`. `reason` is the operating system's error message."""

    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(path, reason)
        self.path = path
        self.reason = reason

    def __str__(self) -> str:
        if find_disk_full_reason(self.reason):
            remedy = "The disk or quota is full: free some space, or choose another directory."
        else:
            remedy = "Choose a directory that exists and is writable."
        return f"Cannot write {self.path}: {self.reason}. Nothing was changed. {remedy}"


def find_disk_full_reason(message: str) -> str | None:
    """Return the operating system's disk-full or quota message if DuckDB's `message` contains one."""
    return next((reason for reason in map(os.strerror, _DISK_FULL_CODES) if reason in message), None)


def make_temporary_path(path: Path) -> Path:
    """Return a random hidden path in the directory of `path`, with the same suffix."""
    return path.with_name(f".{path.stem}.{os.urandom(4).hex()}{path.suffix}")


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write, which replaces `path` only if the block raises no exception."""
    target = path.resolve()
    temporary_path = make_temporary_path(target)
    with _report_write_errors(path):
        try:
            _validate_target(path)
            yield temporary_path
            _prepare_replacement(temporary_path, target)
            temporary_path.replace(target)
        finally:
            if temporary_path.exists():
                temporary_path.unlink()


@contextmanager
def replace_files(directory: Path, provenance_name: str, stale_paths: Iterable[Path] = ()) -> Iterator[Path]:
    """Yield an empty staging directory, whose files move to `directory` if the block raises no exception.

    `stale_paths` are removed in the same step. After any error `directory` is unchanged. A SIGKILL during the
    renames can leave the old or the new set incomplete, but never mixed. An incomplete set lacks the file
    `provenance_name`, which is removed first and installed last.
    """
    with _report_write_errors(directory), ExitStack() as undo_mkdir:
        for missing_directory in reversed(
            [path for path in (directory, *directory.parents) if not path.exists()]
        ):
            missing_directory.mkdir(exist_ok=True)
            undo_mkdir.callback(_remove_if_empty, missing_directory)
        with TemporaryDirectory(
            prefix=".eclmap-", dir=directory, ignore_cleanup_errors=True
        ) as staging_directory:
            yield Path(staging_directory)
            staged = {directory / path.name: path for path in Path(staging_directory).iterdir()}
            paths = sorted({*staged, *stale_paths}, key=lambda path: (path.name != provenance_name, path))
            _commit_files(paths, staged)
        undo_mkdir.pop_all()


def _commit_files(paths: list[Path], staged: dict[Path, Path]) -> None:
    """Remove `paths` in order, then install in reverse order those that have a `staged` file."""
    # Writes follow symlinks, as in `write_atomically`. A stale symlink is removed, but not its target.
    targets = {path: path.resolve() if path in staged else path for path in paths}
    incoming = {path: make_temporary_path(targets[path]) for path in paths if path in staged}
    backups = {target: make_temporary_path(target) for target in targets.values() if target.exists()}
    try:
        for path in paths:
            _validate_target(path)
        for path, temporary_path in incoming.items():
            shutil.move(staged[path], temporary_path)  # copies if a link leads to another file system
            _prepare_replacement(temporary_path, targets[path])
        with ExitStack() as rollback:
            for source, destination in [
                *backups.items(),
                *((temporary_path, targets[path]) for path, temporary_path in reversed(incoming.items())),
            ]:
                # Registered first, since a signal may arrive just after the rename.
                rollback.callback(_undo_rename, source, destination)
                source.replace(destination)
            rollback.pop_all()
    finally:
        for temporary_path in incoming.values():
            temporary_path.unlink(missing_ok=True)
    for backup in backups.values():
        backup.unlink()


def _undo_rename(source: Path, destination: Path) -> None:
    if not os.path.lexists(source):
        destination.replace(source)


def _remove_if_empty(directory: Path) -> None:
    with suppress(OSError):
        directory.rmdir()


def _validate_target(path: Path) -> None:
    if path.exists() and not path.is_file():
        raise InputError(f"Cannot write {path}: it is not a regular file. Give a file name.")


def _prepare_replacement(temporary_path: Path, target: Path) -> None:
    """Flush `temporary_path`, which is when NFS reports a full disk, and give it the mode of `target`."""
    with temporary_path.open("rb") as file:
        os.fsync(file.fileno())
    if target.exists():
        shutil.copymode(target, temporary_path)


@contextmanager
def _report_write_errors(path: Path) -> Iterator[None]:
    """Raise write failures as a WriteError that names `path`, not the temporary file."""
    try:
        yield
    except WriteError as error:
        raise WriteError(path, error.reason) from error
    except OSError as error:
        raise WriteError(path, error.strerror or str(error)) from error
