"""Polling the store, the study's files and the fit processes for changes."""

import math
import os
import time
from collections.abc import Callable, Hashable
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from eclmap.errors import InputError
from eclmap.parallel.progress import Progress
from eclmap.results.source import Source, make_source, open_source, open_unfitted_source
from eclmap.store.connection import is_database
from eclmap.store.lease import read_lease_owner
from eclmap.store.store import Store
from eclmap.study.identity import identify_run, list_input_files
from eclmap.study.load import load_study
from eclmap_tui.app.notices import format_error
from eclmap_tui.app.overview import Overview, read_overview
from eclmap_tui.app.session import Session
from eclmap_tui.charts.cached_results import CachedResults

# A fit waits 30 s for the store's lock, which a user's query holds.
QUERY_TIMEOUT_SECONDS = 20.0
# Reloading the tables competes with key handling, so reloads are throttled while a fit runs.
_RELOAD_INTERVAL_SECONDS = 1.0
_TYPING_RELOAD_INTERVAL_SECONDS = 5.0

Snapshot = tuple[Hashable, Overview]  # a revision of the store, and the overview read from it


def open_watched_source(path: Path, store: Path | None) -> Source:
    """Open `path` as `open_source` does, but accept unreadable input files. The fit then reports them."""
    if is_database(path) or path.suffix == ".duckdb":
        return open_source(path, store)
    study = load_study(path)
    # An empty digest gives a run that no store contains, and keeps the file among those watched.
    unreadable_files = [
        file for file in list_input_files(study) if not (os.access(file, os.R_OK) and file.is_file())
    ]
    return make_source(identify_run(study, dict.fromkeys(unreadable_files, "")), store)


class StoreWatcher:
    """Keeps a `Session` in sync with the store and the study's files, and starts fits and writes."""

    def __init__(self, session: Session, exit_app: Callable[[InputError], object]) -> None:
        """Watch `session.source`. `exit_app` is called with an error that leaves nothing to display."""
        self.session = session
        self.on_channel_loaded: Callable[[int], object] = lambda previous_channel: None
        self.on_data_rejected: Callable[[], object] = lambda: None
        self._exit_app = exit_app
        self._file_stats = _read_file_stats(session.source)
        self._has_shown_data = False
        self._last_request: Hashable = None
        self._last_load_time = -math.inf
        # Rejected data never reach the study's store, so `session.source` then has a temporary store.
        self._study_store = session.source.store
        self._temporary_stores = ExitStack()

    def select_channel(self, channel: int) -> None:
        """Load `channel`, clamped to the study's channels."""
        self.session.channel = max(0, min(channel, len(self.session.overview.channels) - 1))
        self._reload_overview()

    def submit_write_task(
        self, task: Callable[[], Any], on_success: Callable[[Any], object] = lambda result: None
    ) -> None:
        """Run `task` after all earlier write tasks, pass its result to `on_success`, and reload."""
        session = self.session

        def finish_task(result: Any) -> None:
            session.results.invalidate_queries()
            on_success(result)
            self.poll_changes()
            self._reload_overview()

        session.queues.writing.submit(
            task, finish_task, lambda error: session.notices.show_message(format_error(error), is_error=True)
        )

    def start_fit(self, *command: str) -> bool:
        """Start `command`, such as `fit`, in a child process. Return False if there is no study to fit."""
        session = self.session
        if not session.fitter:
            session.notices.show_missing_study("fitted")
            return False
        session.notices.errors.pop("fit", None)
        session.notices.errors.pop("data", None)
        self._set_store(self._study_store)
        session.fitter.start(*command)
        self.poll_changes()
        return True

    def poll_changes(self) -> None:
        """Handle finished fits, edited files and new results. Without any, this costs a few `stat` calls."""
        session = self.session
        for error in session.fitter.collect_finished() if session.fitter else ():
            session.results.invalidate_queries()
            if error:
                handle_error = partial(self._handle_fit_error, error)
                session.queues.reading.submit(self._read_snapshot, handle_error, handle_error)
        if (file_stats := _read_file_stats(session.source)) != self._file_stats and session.source.run:
            self._file_stats = file_stats
            reopen = partial(open_watched_source, session.source.run.study.path, self._study_store.path)
            session.queues.writing.submit(reopen, self._replace_source, partial(self._report_error, "study"))
        progress = self._read_progress()
        if progress and session.queues.writing.job_elapsed_seconds > QUERY_TIMEOUT_SECONDS:
            session.source.store.interrupt_query()
        if session.progress and not progress:
            session.results.invalidate_queries()
        interval = _TYPING_RELOAD_INTERVAL_SECONDS if session.is_typing else _RELOAD_INTERVAL_SECONDS
        is_reload_due = time.monotonic() > self._last_load_time + interval
        if not progress or (is_reload_due and session.can_overview_change(progress)):
            self._reload_overview()
        if progress != session.progress:
            session.progress = progress
            session.on_change()

    def close(self) -> None:
        """Stop the fits and the threads. Pending write tasks are completed first."""
        self.session.queues.close()
        if self.session.fitter:
            self.session.fitter.close()
        self.session.queues.join()
        self._temporary_stores.close()

    def _read_progress(self) -> Progress | None:
        if owner := read_lease_owner(self._study_store.path):
            return owner.progress
        return Progress() if self.session.fitter and self.session.fitter.is_running else None

    def _set_store(self, store: Store) -> None:
        if store is not self.session.source.store:
            self.session.source = replace(self.session.source, store=store)
            self.session.results = CachedResults(store)

    def _read_snapshot(self) -> Snapshot:
        session = self.session
        revision = session.results.refresh_revision()
        return revision, read_overview(
            session.results, replace(session.source.selection, channel=session.channel)
        )

    def _reload_overview(self) -> None:
        session = self.session
        request = (session.results.get_revision(), session.source.selection, session.channel)
        if request != self._last_request:
            self._last_request = request
            on_error = partial(self._report_error, "store")
            session.queues.reading.submit(self._read_snapshot, self._apply_snapshot, on_error, key=self)

    def _apply_snapshot(self, snapshot: Snapshot) -> None:
        session = self.session
        revision, overview = snapshot
        previous_channel = session.overview.selection.channel or 0
        if overview.selection.run == session.source.selection.run:
            session.revision = revision
            session.overview = overview
            self._last_load_time = time.monotonic()
            self._has_shown_data |= overview.curve is not None
            session.notices.errors.pop("store", None)
            if overview.channels and session.channel >= len(overview.channels):
                self.select_channel(0)
            session.on_change()
        self.on_channel_loaded(previous_channel)

    def _report_error(self, category: str, error: Exception) -> None:
        if not self._has_shown_data and isinstance(error, InputError):
            self._exit_app(error)
        prefix = "These results are of the study before it was changed. " if category == "study" else ""
        self.session.notices.errors[category] = prefix + format_error(error)
        self.session.on_change()

    def _handle_fit_error(self, error: Exception, snapshot: Snapshot | Exception) -> None:
        """Report a fit's `error`. `snapshot`, read after the fit exited, shows whether it stored anything."""
        if isinstance(snapshot, Exception):
            self._report_error("fit", error)
            return
        self._apply_snapshot(snapshot)
        session = self.session
        source = session.source
        run = source.run
        if not (run and isinstance(error, InputError)) or session.overview.scores:
            self._report_error("fit", error)
        elif session.overview.curve is not None:
            self._show_rejected_data(error, source)
        else:
            session.queues.writing.submit(
                lambda: self._temporary_stores.enter_context(open_unfitted_source(run, strict=False))[0],
                partial(self._show_rejected_data, error),
                lambda read_error: self._show_rejected_data(error, replace(source, store=self._study_store)),
            )

    def _show_rejected_data(self, error: Exception, source: Source) -> None:
        """Show the data in `source` with `error`, unless the study has changed since they were rejected."""
        if source.selection.run == self.session.source.selection.run:
            self._set_store(source.store)
            self.session.notices.errors["data"] = format_error(error)
            self._reload_overview()
            self.on_data_rejected()

    def _replace_source(self, source: Source) -> None:
        """Switch to the edited study's `source` and refit, so that outdated results never appear current."""
        session = self.session
        session.notices.errors.pop("study", None)
        has_changed = source.selection != session.source.selection
        # Keep the `Store` object: it holds the handle of any running query.
        session.source = replace(source, store=session.source.store)
        self._file_stats = _read_file_stats(source)
        if has_changed and session.fitter:
            session.fitter.cancel()
            session.overview = Overview(replace(source.selection, channel=session.channel))
        self.start_fit("fit")
        session.on_change()


def _read_file_stats(source: Source) -> dict[Path, tuple[int, int, int]]:
    """Return the ctime, mtime and size of each study file. They change with its content or permissions."""
    file_stats = {}
    for path in (source.run.study.path, *source.run.digests) if source.run else ():
        with suppress(OSError):
            stat = path.stat()
            file_stats[path] = (stat.st_ctime_ns, stat.st_mtime_ns, stat.st_size)
    return file_stats
