"""Resolution of a study or store path to a store and a selected run."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from eclmap.errors import InputError
from eclmap.results.overwrite_guard import validate_output_path
from eclmap.results.queries import narrow_selection
from eclmap.store.connection import is_database
from eclmap.store.restore import load_run_record
from eclmap.store.selection import Selection
from eclmap.store.store import Store
from eclmap.study.identity import METHOD_VERSION, Run, identify_run, list_input_files
from eclmap.study.load import load_study


@dataclass(frozen=True)
class Source:
    """A store, the selected run in it, and that run's study if one was given."""

    store: Store
    selection: Selection  # unfiltered: all channels and points
    run: Run | None  # None if the store was opened without a study

    def build_selection(self, **filters: Any) -> Selection:
        """Return the selection with `filters` applied, as keyword arguments of `narrow_selection`."""
        return narrow_selection(self.store, self.selection, **filters)

    def has_data(self) -> bool:
        """Return whether the store exists and contains this run."""
        return self.store.path.exists() and bool(len(self.store.read_table(self.selection, "channels")))

    def require_writable_target(self, path: Path) -> None:
        """Raise InputError if writing to `path` would overwrite the study, its data or a store."""
        inputs = list_input_files(self.run.study) if self.run else []
        validate_output_path(path, [self.store.path, *inputs], self.store)


def load_study_source(path: Path, store_path: Path | None = None) -> Source:
    """Load the study file `path` and return its source. The store is not opened, and need not exist."""
    if is_database(path):
        raise InputError(f"{path} is a store. Fitting needs the study file and its data.")
    return make_source(identify_run(load_study(path)), store_path)


def make_source(run: Run, store_path: Path | None) -> Source:
    """Return the source of a study file's `run`. The default `store_path` is that file's, with .duckdb."""
    path = run.study.path
    store_path = store_path or path.with_suffix(".duckdb")
    # Relative to the store, so that a directory containing both files can be moved.
    study_file = os.path.relpath(path.parent.resolve() / path.name, store_path.resolve().parent)
    return Source(Store(store_path), replace(build_run_selection(run), study_file=study_file), run)


def open_source(path: Path, store_path: Path | None = None) -> Source:
    """Return the source of the current run if `path` is a study, or of the latest run if it is a store."""
    if not (is_database(path) or path.suffix == ".duckdb"):
        return load_study_source(path, store_path)
    if store_path is not None and store_path != path:
        raise InputError(f"{path} is itself a store. Leave out --store, or give the study.")
    latest = Store(path).read_table(Selection(), "_latest_run").to_rows()
    if not latest:
        raise InputError(f"{path} holds no results yet. Run eclmap fit on its study.")
    run, study, _, lmax, n = latest[0].values()
    selection = Selection(run, study, lmax, n)
    record = load_run_record(Store(path), selection)
    is_outdated = record.settings["method"] < METHOD_VERSION
    return Source(Store(path), replace(selection, map_names=record.map_names, is_outdated=is_outdated), None)


def build_run_selection(run: Run, channel: int | None = None) -> Selection:
    """Select every point of `run`, in one `channel` or by default in all."""
    study = run.study
    return Selection(
        run.key,
        study.name,
        study.fit.lmax,
        study.fit.n,
        channel,
        map_names=study.map_names,
        zones=study.zones,
    )


@contextmanager
def open_unfitted_source(run: Run, strict: bool = True) -> Iterator[tuple[Source, tuple[str, ...]]]:
    """Yield a temporary store that contains only the data of `run`, and the observation's remarks.

    `strict` is passed to `observe`: False also accepts data that can be plotted but not fitted.
    """
    from tempfile import TemporaryDirectory

    from eclmap.observation.observe import observe
    from eclmap.store.writer import StoreWriter, acquire_lease

    observation = observe(run.study, strict)
    with TemporaryDirectory() as directory:
        path = Path(directory) / "data.duckdb"
        with acquire_lease(path) as lease:
            writer = StoreWriter(path, lease)
            writer.add_run(run, observation)
            writer.commit()
        yield Source(Store(path), build_run_selection(run), run), observation.remarks
