"""The lease file, which records the process that is fitting a store and its progress.

On a network file system, DuckDB's lock may not be visible to other hosts, but a file is.
"""

import json
import os
import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from eclmap.errors import InputError
from eclmap.files import make_temporary_path
from eclmap.parallel.progress import Progress

LEASE_TTL_SECONDS = 60.0
_POLL_INTERVAL_SECONDS = 0.25
_RENEWAL_INTERVAL_SECONDS = 5.0


@dataclass(frozen=True)
class LeaseOwner:
    """The process that is fitting a store. The random `token` identifies one lease."""

    host: str
    pid: int
    user: str
    token: str
    progress: Progress = field(default_factory=Progress)

    def __str__(self) -> str:
        return f"eclmap (process {self.pid} of {self.user} on {self.host})"


def get_lease_path(store: Path) -> Path:
    """Return the path of the lease file of `store`, after resolving symbolic links."""
    return Path(f"{store.resolve()}.lease")


def read_lease_owner(store: Path) -> LeaseOwner | None:
    """Return the lease owner of `store`, or None if the lease is absent or expired or its process died."""
    try:
        with get_lease_path(store).open(encoding="utf-8") as file:
            age_seconds = time.time() - os.fstat(file.fileno()).st_mtime
            owner = _deserialize_owner(json.load(file))
    except OSError, ValueError, TypeError, KeyError:
        return None
    has_exited = owner.host == socket.gethostname() and not _is_process_alive(owner.pid)
    return None if has_exited or age_seconds > LEASE_TTL_SECONDS else owner


def validate_lease_host(store: Path) -> None:
    """Raise InputError if a process on another host is fitting `store`."""
    owner = read_lease_owner(store)
    if owner and owner.host != socket.gethostname():
        raise InputError(
            f"{store} is being fitted by {owner}, and two hosts cannot safely share it. Use that host, "
            f"or wait until it ends. If it has died, its lease expires in {LEASE_TTL_SECONDS:.0f} s."
        )


class Lease:
    """A process's exclusive right to fit a store. A heartbeat thread writes `progress` to the lease file.

    Call `try_acquire` while holding the store's file lock, which prevents a race within one host.
    """

    def __init__(self, store: Path) -> None:
        self._store = store
        self._path = get_lease_path(store)
        user = os.environ.get("USER") or f"user {os.getuid()}"
        self._owner = LeaseOwner(socket.gethostname(), os.getpid(), user, os.urandom(8).hex())
        self._stop_event = threading.Event()
        self._heartbeat_thread = threading.Thread(target=self._run_heartbeat, daemon=True)
        self.progress = Progress()

    def try_acquire(self) -> bool:
        """Acquire the lease and start the heartbeat. Return False if another process owns the lease."""
        if read_lease_owner(self._store):
            return False
        self._path.unlink(missing_ok=True)
        try:
            self._write_file(exclusive=True)
        except FileExistsError:
            return False
        self._heartbeat_thread.start()
        return True

    @property
    def is_lost(self) -> bool:
        """Whether another process took over while this one was suspended, even if it has finished since."""
        try:
            return self._owner.token not in self._path.read_text("utf-8")
        except OSError:
            return True

    def release(self) -> None:
        """Stop the heartbeat, and remove the lease file unless another process has taken over."""
        self._stop_event.set()
        if self._heartbeat_thread.is_alive():
            self._heartbeat_thread.join()
            if not self.is_lost:
                self._path.unlink(missing_ok=True)

    def _run_heartbeat(self) -> None:
        written_progress = self.progress
        written_time = time.monotonic()
        while not self._stop_event.wait(_POLL_INTERVAL_SECONDS):
            is_due = (
                self.progress != written_progress
                or time.monotonic() - written_time > _RENEWAL_INTERVAL_SECONDS
            )
            if is_due and not self.is_lost:
                written_progress = self.progress
                written_time = time.monotonic()
                # `StoreWriter.commit` reports a full disk.
                with suppress(OSError):
                    self._write_file(exclusive=False)

    def _write_file(self, exclusive: bool) -> None:
        temporary_path = make_temporary_path(self._path)
        try:
            temporary_path.write_text(json.dumps(_serialize_owner(self._owner, self.progress)), "utf-8")
            if exclusive:
                self._path.touch(exist_ok=False)  # only one host can succeed, on NFS too
            temporary_path.replace(self._path)
        finally:
            temporary_path.unlink(missing_ok=True)


def _is_process_alive(pid: int) -> bool:
    import psutil

    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def _serialize_owner(owner: LeaseOwner, progress: Progress) -> dict[str, Any]:
    """Return the lease file's JSON, which other versions of eclmap read too."""
    return {
        "host": owner.host,
        "pid": owner.pid,
        "user": owner.user,
        "token": owner.token,
        "progress": {
            "stage": progress.stage,
            "done": progress.done,
            "total": progress.total,
            "seconds_left": progress.seconds_left,
        },
    }


def _deserialize_owner(values: dict[str, Any]) -> LeaseOwner:
    defaults = {"stage": "starting", "done": 0, "total": 0, "seconds_left": None}
    progress = Progress(*((defaults | values["progress"])[key] for key in defaults))
    return LeaseOwner(values["host"], values["pid"], values["user"], values["token"], progress)
