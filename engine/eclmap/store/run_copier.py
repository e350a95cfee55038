"""Copying of a stored run's fits to a new run that differs only in its temperatures or user maps."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from eclmap.maps.summary import Estimate
from eclmap.maps.temperature import TemperatureScale
from eclmap.observation.observation import Observation
from eclmap.store.selection import Query, Selection, build_query
from eclmap.store.serialization import serialize_scale
from eclmap.store.store import Store
from eclmap.store.writer import ZONE_TABLES, StoreWriter
from eclmap.study.identity import Run

_RUNS_SQL = """
SELECT run, settings, (SELECT count(*) FROM fits f WHERE f.run = r.run) AS fits FROM run_settings r
ORDER BY fits DESC, created DESC
"""
_RUN_TABLES_SQL = """
SELECT table_name AS name, bool_or(column_name = 'channel') AS by_channel FROM duckdb_columns()
WHERE database_name = 'store' GROUP BY table_name HAVING bool_or(column_name = 'run')
"""
_CHANNELS_SQL = "SELECT channel, sees_night FROM pilots WHERE run = ? AND pilot IS NOT NULL"
_FLUX_STATISTICS_SQL = (
    "SELECT count(flux), min(flux), max(flux) FROM samples WHERE run = ? GROUP BY channel ORDER BY channel"
)
_MODELS_SQL = "SELECT channel, model FROM fits WHERE run = ? AND elpd IS NOT NULL"
# A fit's temperatures directly follow its depth, so the positions of later estimates increase by two.
_DELETE_TEMPERATURES_SQL = (
    "DELETE FROM estimates WHERE run = ? AND ends_with(quantity, '_temperature')",
    "DELETE FROM upper_limits WHERE run = ? AND ends_with(quantity, '_temperature')",
    "UPDATE estimates SET position = position + 2 WHERE run = ? AND position > 0",
    "DELETE FROM arrays WHERE run = ? AND name IN ('log_flux', 'temperature_terms')",
    "UPDATE pilots SET star = NULL WHERE run = ?",
)
# The new run writes these tables itself.
_UNCOPIED_TABLES = {
    "run_settings",
    "studies",
    "study_runs",
    "samples",
    "bands",
    "flagged",
    "variants",
    *ZONE_TABLES,
}
_FIT_TABLES = ("fits", "pointwise", "estimates", "upper_limits", "arrays", "gaps")


@dataclass(frozen=True)
class StoredRun:
    """The structure of a stored run, which `RunCopier` needs to copy it."""

    variants: dict[str, str]  # run keys, by kind
    is_nightside_visible: dict[int, bool]  # for each channel that could be fitted
    models: dict[int, list[str]]  # for each of those channels, the models that have draws
    tables: dict[str, bool]  # for each table with a `run` column, whether it has a `channel` column


def load_run_settings(store: Store) -> dict[str, str]:
    """Return each run's settings as JSON, by run key, in descending order of fit count."""
    (runs,) = store.run_queries(Query(Selection(), _RUNS_SQL))
    return dict(zip(runs["run"], runs["settings"], strict=True))


def has_same_channels(store: Store, key: str, observation: Observation) -> bool:
    """Return whether the run `key` has the light curves of `observation` in the same channels.

    Different bands may regroup the channels, so this compares each one's flux count, minimum and maximum.
    """
    (stored,) = store.run_queries(Query(Selection(), _FLUX_STATISTICS_SQL, (key,)))
    finite_fluxes = [flux[np.isfinite(flux)] for flux in observation.flux]
    statistics = [
        (len(flux), flux.min(), flux.max()) if len(flux) else (0, None, None) for flux in finite_fluxes
    ]
    return statistics == [tuple(row.values()) for row in stored.to_rows()]


def load_stored_run(store: Store, key: str) -> StoredRun:
    """Return the variants, channels and models of the run `key`."""
    results = store.run_queries(
        build_query(Selection(), "variants", run=key),
        Query(Selection(), _CHANNELS_SQL, (key,)),
        Query(Selection(), _MODELS_SQL, (key,)),
        Query(Selection(), _RUN_TABLES_SQL),
    )
    variants, channels, fits, tables = (result.to_rows() for result in results)
    models: dict[int, list[str]] = {row["channel"]: [] for row in channels}
    for row in fits:
        models[row["channel"]].append(row["model"])
    return StoredRun(
        variants={row["kind"]: row["variant"] for row in variants},
        is_nightside_visible={row["channel"]: row["sees_night"] for row in channels},
        models=models,
        tables={row["name"]: row["by_channel"] for row in tables},
    )


class RunCopier(StoreWriter):
    """A writer that can also derive new runs from stored ones. The source runs remain until pruned."""

    def copy_run(
        self,
        source_key: str,
        tables: Mapping[str, bool],
        run: Run,
        observation: Observation,
        channels: list[int],
    ) -> None:
        """Add `run` with the fits of the run `source_key` in `channels`, without their temperatures.

        `tables` is `StoredRun.tables`. Draws are most of a store, so both runs reference the same rows.
        """
        self.add_run(run, observation)
        # Copy the source's times instead, since their regions follow the fitted orbit.
        self._batches["times"].pop()
        for table in tables.keys() - _UNCOPIED_TABLES:
            copy_sql = f"INSERT INTO {table} SELECT * REPLACE (? AS run) FROM {table} WHERE run = ?"
            parameters: list[object] = [run.key, source_key]
            if tables[table]:
                copy_sql += " AND list_contains(?, channel)"
                parameters.append(channels)
            self._statements.append((copy_sql, parameters))
        self._statements += [(statement, [run.key]) for statement in _DELETE_TEMPERATURES_SQL]

    def drop_fit(self, run: Run, channel: int, model: str) -> None:
        """Remove the fit of `model` from a copied `channel`."""
        for table in _FIT_TABLES:
            self._delete_rows(table, {"run": run.key, "channel": channel, "model": model})

    def add_temperatures(
        self, run: Run, channel: int, scale: TemperatureScale, estimates: Mapping[str, list[Estimate]]
    ) -> None:
        """Add to a copied `channel` its temperature `scale` and its `estimates`, which are keyed by model."""
        key = {"run": run.key, "channel": channel}
        update_sql = "UPDATE pilots SET star = ? WHERE run = ? AND channel = ?"
        self._statements.append((update_sql, [scale.star, run.key, channel]))
        self._add_arrays(key | {"model": ""}, serialize_scale(scale))
        for model, temperatures in estimates.items():
            self._add_estimates(key | {"model": model}, temperatures, first_position=1)
