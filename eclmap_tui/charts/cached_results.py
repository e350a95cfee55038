"""A thread-safe cache of a store's tables and arrays."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

from eclmap.fitting.posterior import Posterior
from eclmap.fitting.problem import ChannelProblem
from eclmap.geometry.orbit import Orbit
from eclmap.maps.temperature import TemperatureScale
from eclmap.models.basis import Basis
from eclmap.models.maps.smooth import SMOOTH
from eclmap.results.quantities import DAYSIDE_TEMPERATURE
from eclmap.results.statements import has_upper_limit
from eclmap.store import restore
from eclmap.store.selection import Query, Row, Selection, build_query, clear_filters
from eclmap.store.store import Store
from eclmap.store.views import QueryResult
from eclmap_tui.charts.primitives import NoDataError

_MAX_CACHE_ENTRIES = 64  # per LRU cache
# Read in one batch, so that later key presses do not block while a fit has the store locked.
_SMALL_TABLES = ("visits", "scores", "checks", "summary", "systematics", "orbit", "_undescribed")
_POINT_COLUMNS = ("point", "elpd", "pareto_k", "model_flux", "residual", "planet", "systematics")


class CachedResults:
    """Cached reads of `store`. Queries are cached per revision, and immutable values across revisions."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._query_cache: OrderedDict[Hashable, Any] = OrderedDict()
        self._immutable_cache: OrderedDict[Hashable, Any] = OrderedDict()
        self._lock = threading.Lock()
        self._key_locks: WeakValueDictionary[Hashable, threading.Lock] = WeakValueDictionary()
        self._write_count = 0
        self._pinned_revision = store.get_revision()

    def get_revision(self) -> Hashable:
        """Return a token that changes whenever the store changes."""
        return self.store.get_revision(), self._write_count

    def refresh_revision(self) -> Hashable:
        """Expire the queries cached before another process's writes, and return the current revision.

        A fit writes several times a second. Expiring on every write would block each key press on the store.
        """
        self._pinned_revision = self.store.get_revision()
        return self._pinned_revision, self._write_count

    def invalidate_queries(self) -> None:
        """Expire cached queries after a local write, which a coarse file timestamp may not reveal."""
        self._write_count += 1

    def run_queries(self, *queries: Query) -> list[QueryResult]:
        """Return the results of `queries`, all from one snapshot of the store."""
        if self.store.get_revision() is None:
            raise NoDataError("Nothing has been read yet.")
        revision = self._pinned_revision, self._write_count
        results = self._get_cached(
            self._query_cache, (revision, queries), lambda: self.store.run_queries(*queries)
        )
        # Also cache each result separately, since a view may repeat one query of the batch.
        for query, result in zip(queries, results, strict=True):
            self._get_cached(self._query_cache, (revision, (query,)), partial(list, [result]))
        return results

    def get_rows(self, selection: Selection, table: str, **filters: Any) -> list[Row]:
        """Return the rows of `table` that match the column values in `filters`, as in `build_query`."""
        return self.run_queries(build_query(selection, table, **filters))[0].to_rows()

    def get_small_tables(self, selection: Selection) -> dict[str, list[Row]]:
        """Return {table name: rows} for `channels` and for the selected channel's `_SMALL_TABLES`."""
        selection = clear_filters(selection)
        results = self.run_queries(
            build_query(replace(selection, channel=None), "channels"),
            *(build_query(selection, name) for name in _SMALL_TABLES),
        )
        return {
            name: result.to_rows() for name, result in zip(("channels", *_SMALL_TABLES), results, strict=True)
        }

    def get_check(self, selection: Selection, name: str) -> Row:
        """Return the selected channel's row of `checks` for check `name`, or an empty dict."""
        return next(
            (row for row in self.get_rows(clear_filters(selection), "checks") if row["name"] == name), {}
        )

    def get_or_compute[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        """Return `compute()`, cached under `key`. The value must not depend on later writes to the store."""
        return self._get_cached(self._immutable_cache, key, compute)

    def get_curve(self, selection: Selection) -> QueryResult:
        """Return every point that has a flux. The `flux_err` column is absent before the pilot fit."""
        selection = clear_filters(selection)
        try:
            return self.get_or_compute(
                ("curve", selection), lambda: self._require_rows(build_query(selection, "curve"))
            )
        except NoDataError:
            return self._require_rows(build_query(selection, "_uncalibrated_curve"))

    def get_clipped_points(self, selection: Selection) -> QueryResult:
        """Return the points that the pilot fit excluded as outliers."""
        query = build_query(clear_filters(selection), "_clipped")
        if self._has_pilot(selection):
            return self.get_or_compute(query, lambda: self.store.run_queries(query)[0])
        return self.run_queries(query)[0]

    def get_points(self, selection: Selection, model: str | None) -> QueryResult:
        """Return the pointwise values of `model` at the used points. Raise NoDataError if it has none."""
        selection = clear_filters(selection)

        def read_points() -> QueryResult:
            query = build_query(selection, "points", *_POINT_COLUMNS, model=model)
            if model and len(table := self.store.run_queries(query)[0]):
                return table
            raise self._make_unscored_error(selection, model)

        return self.get_or_compute(("points", selection, model), read_points)

    def get_posterior(self, selection: Selection, model: str | None) -> Posterior:
        """Return the posterior of `model`. Raise NoDataError, with the reason, if it has none."""
        self.get_points(selection, model)
        key = ("posterior", clear_filters(selection), model)
        return self.get_or_compute(key, lambda: restore.load_posteriors(self.store, selection, str(model))[0])

    def get_channel_problem(self, selection: Selection) -> ChannelProblem:
        """Return the stored `ChannelProblem` of the selected channel."""
        return self.get_or_compute(
            ("channel_problem", clear_filters(selection)),
            lambda: restore.load_channel_problem(self.store, selection),
        )

    def get_temperature_scale(self, selection: Selection) -> TemperatureScale | None:
        """Return the conversion to kelvin, or None without a star, a band or detected thermal emission."""
        has_limit = has_upper_limit(self.get_small_tables(selection)["summary"], DAYSIDE_TEMPERATURE)
        return None if has_limit else self.get_channel_problem(selection).temperature_scale

    def get_run_record(self, selection: Selection) -> restore.RunRecord:
        """Return the settings, version and data of the selected run."""
        return self.get_or_compute(
            ("record", selection.run), lambda: restore.load_run_record(self.store, selection)
        )

    def get_basis(self, selection: Selection, lmax: int) -> Basis:
        """Return the run's eigencurve basis, up to at least degree `lmax`."""
        self.get_curve(selection)
        lmax = max(lmax, selection.lmax)
        key = ("basis", selection.run, lmax, self._has_pilot(selection))
        return self.get_or_compute(key, lambda: restore.load_basis(self.store, selection, lmax))

    def get_orbit(self, selection: Selection) -> Orbit:
        """Return the orbit from the pilot fit, or the study's orbit before that fit."""
        return (
            self.get_channel_problem(selection)
            if self._has_pilot(selection)
            else self.get_run_record(selection)
        ).orbit

    def find_variant(self, selection: Selection, kind: str) -> Selection | None:
        """Return the selection of the channel's refit of `kind`, or None if there is no such refit.

        `kind` is a key of `Run.variants`, or "study" for the study's own assumptions.
        """
        rows = self.get_rows(clear_filters(selection), "_assumptions", assumption=kind)
        return replace(clear_filters(selection), run=rows[0]["source"]) if rows else None

    def has_smooth(self, selection: Selection) -> bool:
        """Return whether the selected channel has a fitted smooth map, and therefore ranges."""
        return SMOOTH.name in self._get_pilot_names(selection)

    def has_acceptable_fit(self, selection: Selection) -> bool:
        """Return False if the `goodness` check fails, in which case no values are reported."""
        return not self.get_rows(clear_filters(selection), "_undescribed")

    def _has_pilot(self, selection: Selection) -> bool:
        return bool(self._get_pilot_names(selection))

    def _get_pilot_names(self, selection: Selection) -> set[str]:
        """Return the pilot models of the selected channels. A non-empty result never changes."""

        def read_names() -> set[str]:
            if names := {
                row["pilot"] for row in self.get_rows(clear_filters(selection), "channels") if row["pilot"]
            }:
                return names
            raise NoDataError("There is no pilot yet.")

        try:
            return self.get_or_compute(("pilots", clear_filters(selection)), read_names)
        except NoDataError:
            return set()

    def _require_rows(self, query: Query) -> QueryResult:
        (table,) = self.run_queries(query)
        if not len(table):
            raise NoDataError("There are no data to show yet.")
        return table

    def _make_unscored_error(self, selection: Selection, model: str | None) -> NoDataError:
        if model is None:
            return NoDataError("No model is fitted yet.")
        for row in self.get_rows(selection, "_fits", model=model):
            if row["reason"]:
                state = "failed" if row["status"] == "failed" else f"is {row['status']}"
                return NoDataError(f"{model} {state}. {row['reason']}")
        return NoDataError(f"{model} is not fitted.")

    def _get_cached[T](self, cache: OrderedDict[Hashable, Any], key: Hashable, compute: Callable[[], T]) -> T:
        with self._lock:
            key_lock = self._key_locks.setdefault(key, threading.Lock())
        # A plot and its table often request the same key concurrently. The per-key lock computes it once.
        with key_lock:
            with self._lock:
                if key in cache:
                    cache.move_to_end(key)
                    return cache[key]
            value = compute()
            with self._lock:
                cache[key] = value
                if len(cache) > _MAX_CACHE_ENTRIES:
                    cache.popitem(last=False)
            return value
