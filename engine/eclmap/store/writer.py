"""Buffered, transactional writing of results to a store."""

import json
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from secrets import randbits
from typing import TYPE_CHECKING, Any

import duckdb
import numpy as np

from eclmap import __version__
from eclmap.geometry.contacts import REGIONS
from eclmap.geometry.orbit import Orbit
from eclmap.models.block import get_parameter_indices, get_parameter_names
from eclmap.models.maps.eigenmaps import get_eigenmap_part
from eclmap.observation.observation import Observation
from eclmap.store import serialization
from eclmap.store.connection import connect_store, create_store
from eclmap.store.errors import StoreError
from eclmap.store.lease import Lease, LeaseOwner, read_lease_owner
from eclmap.store.selection import Selection
from eclmap.store.views import QueryResult
from eclmap.study.identity import Run

if TYPE_CHECKING:
    from eclmap.fitting.problem import ChannelProblem
    from eclmap.fitting.records import CheckResult, ModelFit, NuisanceSummary
    from eclmap.maps.summary import Estimate

RowBatch = dict[str, Any]  # rows of a table: arrays of equal length, and scalars common to all rows
_CHAIN_COLUMNS = ("value", "value1", "value2", "value3")  # of `draws`
ZONE_TABLES = ("zonings", "zone_cells", "zone_values")


@contextmanager
def acquire_lease(path: Path, on_wait: Callable[[LeaseOwner], None] = lambda owner: None) -> Iterator[Lease]:
    """Yield the lease of the store at `path`, creating the store if it is absent.

    While another process on this host owns the lease, wait and call `on_wait` with that owner.
    """
    create_store(path)
    lease = Lease(path)
    try:
        while True:
            with connect_store(path, write=True):
                if lease.try_acquire():
                    break
            while owner := read_lease_owner(path):
                on_wait(owner)
                time.sleep(0.2)
        yield lease
    finally:
        lease.release()


class StoreWriter:
    """Buffers rows until `commit`. `validate_inputs` runs before each commit, and raises to abort it."""

    def __init__(self, path: Path, lease: Lease, validate_inputs: Callable[[], None] = lambda: None) -> None:
        self._path = path
        self._lease = lease
        self._validate_inputs = validate_inputs
        self.thread_count = 1  # DuckDB threads for a commit
        self._statements: list[tuple[str, list[object]]] = []
        self._batches: dict[str, list[RowBatch]] = defaultdict(list)

    def add_run(self, run: Run, observation: Observation) -> None:
        """Add the settings of `run`, and the times, samples and bands of its `observation`."""
        run_key = {"run": run.key}
        remarks = json.dumps(observation.remarks)
        self._statements.append((
            "INSERT INTO run_settings (run, study, settings, data_hash, version, remarks, created) "
            "VALUES (?, ?, ?, ?, ?, ?, ?)",
            [run.key, run.study.name, run.settings, run.data_hash, __version__, remarks, _get_utc_now()],
        ))  # fmt: skip
        point = np.arange(len(observation.time))
        self._add_times(run, observation, run.study.orbit)
        if observation.flagged is not None:
            self._batches["flagged"].append(run_key | {"point": np.flatnonzero(observation.flagged)})
        for channel, band in enumerate(observation.bands):
            used = observation.used(channel)
            key = run_key | {"channel": channel}
            values = {"flux": observation.flux[channel], "flux_err": observation.error[channel]}
            self._batches["samples"].append(key | values | {"point": point, "used": used})
            low, high = (band.low, band.high) if band else (None, None)
            self._batches["bands"].append(
                key | {"wave_low": low, "wave_high": high, "points": int(used.sum())}
            )

    def replace_times(self, run: Run, observation: Observation, orbit: Orbit) -> None:
        """Recompute the regions and hours of `run` for the fitted `orbit`."""
        self._delete_rows("times", {"run": run.key})
        self._batches["times"] = [batch for batch in self._batches["times"] if batch["run"] != run.key]
        self._add_times(run, observation.with_fitted_orbit(run.study.orbit, orbit), orbit)

    def open_run(self, run: Run, study_file: str) -> None:
        """Make `run` the latest run of the study in `study_file`, and the store's default run."""
        study = run.study
        self._statements.append((
            "UPDATE run_settings SET study = ?, study_text = ?, lmax = ?, n = ?, opened = ? WHERE run = ?",
            [study.name, study.text, study.fit.lmax, study.fit.n, _get_utc_now(), run.key],
        ))  # fmt: skip
        identity = {"study": study.name, "file": study_file}
        supersede_sql = "UPDATE study_runs SET latest = false WHERE study = ? AND file = ?"
        self._statements.append((supersede_sql, [*identity.values()]))
        self._batches["study_runs"].append(identity | {"run": run.key, "latest": True})

    def add_variant(self, run: Run, kind: str, variant: Run) -> None:
        self._batches["variants"].append({"run": run.key, "kind": kind, "variant": variant.key})

    def add_skipped_channel(self, run: Run, channel: int, reason: str) -> None:
        self._batches["pilots"].append({"run": run.key, "channel": channel, "reason": reason})

    def add_channel_problem(self, run: Run, problem: ChannelProblem) -> None:
        """Add a channel's `problem`. Its blocks become one column array and one prior matrix."""
        key = {"run": run.key, "channel": problem.channel}
        scale = problem.temperature_scale
        blocks = problem.blocks
        names = get_parameter_names(blocks)
        self._batches["pilots"].append(
            key
            | {"pilot": problem.pilot_model, "sees_night": problem.is_nightside_visible}
            | {"names": json.dumps(names), "star": scale.star if scale else None}
        )
        self._batches["calibrations"] += [
            key | serialization.serialize_calibration(visit) for visit in problem.calibrations
        ]
        priors = []
        for block, indices in zip(blocks, get_parameter_indices(blocks), strict=True):
            block_columns = {"block": block.name, "role": block.role, "visit": block.visit}
            self._batches["parameters"].append(key | block_columns | {"position": indices})
            priors.append(block.prior.reshape(-1, len(indices)) @ np.eye(len(names))[indices])
        origins = [np.broadcast_to(block.origin, len(block.parameters)) for block in blocks]
        arrays = {
            **serialization.serialize_channel(problem),
            "origin": np.concatenate(origins),
            **problem.noise.serialize(),
            **(serialization.serialize_scale(scale) if scale else {}),
            "columns": np.concatenate([block.columns.T.ravel() for block in blocks]),
            "prior": np.vstack(priors),
            "prior_mean": np.concatenate([block.prior_mean for block in blocks]),
        }
        self._add_arrays(key | {"model": ""}, arrays)

    def add_nuisance_summary(
        self, run: Run, channel: int, summary: NuisanceSummary, check_results: dict[str, CheckResult]
    ) -> None:
        """Add the pilot's `summary` of `channel`, and the `check_results` of its data."""
        key = {"run": run.key, "channel": channel}
        for table, rows in serialization.serialize_summary(summary).items():
            self._batches[table] += [key | row | {"position": index} for index, row in enumerate(rows)]
        self._batches["clipped"].append(key | {"point": summary.clipped_points})
        for position, (name, result) in enumerate(check_results.items()):
            self._batches["data_findings"].append(
                key | serialization.serialize_check_result(name, position, result)
            )

    def add_fit(self, run: Run, fit: ModelFit, replaces_failure: bool) -> None:
        """Add `fit` with its scores, draws and estimates. `replaces_failure` deletes the stored failure."""
        model = fit.model
        scores = fit.scores
        posterior = fit.posterior
        key: RowBatch = {"run": run.key, "channel": fit.channel, "model": model.name}
        if replaces_failure:
            self._delete_rows("fits", key)
        eigenmaps = get_eigenmap_part(model)
        row = key | {
            "lmax": eigenmaps.lmax or None,
            "n": eigenmaps.n or None,
            "status": fit.status,
            "whole": bool(eigenmaps.lmax and not eigenmaps.omitted),
            "reason": fit.reason,
        }
        model_columns = {"parent": model.parent and model.parent.name, "has_map": model.has_map}
        self._batches["models"].append({"run": run.key, "model": model.name} | model_columns)
        if scores and posterior:
            if replaces_failure:
                self._delete_rows("findings", {"run": run.key, "channel": fit.channel})
            row |= serialization.serialize_total_scores(scores) | {"names": json.dumps(posterior.names)}
            self._batches["pointwise"].append(key | serialization.serialize_pointwise_scores(scores))
            row["fit"] = randbits(63)  # not derived from the run's key, since copied runs share the ID
            chains = dict(
                zip(_CHAIN_COLUMNS, posterior.offsets.reshape(len(_CHAIN_COLUMNS), -1), strict=True)
            )
            self._batches["draws"].append(
                {"fit": row["fit"], "channel": fit.channel} | _flatten_array(chains["value"]) | chains
            )
            sampled = np.array([posterior.offsets.shape[1], posterior.seed])
            self._add_arrays(key, {"best": posterior.best_fit, "sampled": sampled})
            self._add_arrays(key, {"transform": posterior.transform}, sparse=True)
            # SQL also reads the maps of grid models, and needs them dense.
            self._add_arrays(key, {"maps": posterior.maps}, sparse=not eigenmaps.lmax)
        self._batches["fits"].append(row)
        self._add_estimates(key, fit.estimates)

    def add_check_results(self, selection: Selection, check_results: dict[str, CheckResult]) -> None:
        """Replace the model checks of the selected run, channel and grid with `check_results`."""
        key = {"run": selection.run, "channel": selection.channel, "lmax": selection.lmax, "n": selection.n}
        self._delete_rows("findings", key)
        for position, (name, result) in enumerate(check_results.items()):
            row = serialization.serialize_check_result(name, position, result)
            self._batches["findings"].append(key | row | {"final": result.is_final})

    def replace_zones(
        self, run_key: str, zoning: RowBatch, cells: list[RowBatch], spectra: list[RowBatch]
    ) -> None:
        """Replace the rows of `run_key` in the three ZONE_TABLES with `zoning`, `cells` and `spectra`."""
        for table, batches in zip(ZONE_TABLES, ([zoning], cells, spectra), strict=True):
            self._delete_rows(table, {"run": run_key})
            self._batches[table] += [{"run": run_key} | batch for batch in batches]

    def add_gaps(self, gaps: QueryResult) -> None:
        self._batches["gaps"] += gaps.to_rows()

    def commit(self) -> None:
        """Write the buffered changes in one transaction. Raise StoreError if the lease is lost."""
        # Empty the buffers first, so that an interrupted commit is never repeated.
        statements, self._statements = self._statements, []
        batches, self._batches = self._batches, defaultdict(list)
        if not (statements or batches):
            return
        self._validate_inputs()
        with connect_store(self._path, write=True, thread_count=self.thread_count) as connection:
            if self._lease.is_lost:
                raise StoreError(
                    f"Another fit took over {self._path} while this one was suspended. Run it again."
                )
            connection.begin()
            for statement, values in statements:
                connection.execute(statement, values)
            for table, rows in batches.items():
                if rows:
                    _insert_batches(connection, table, rows)
            connection.commit()

    def _add_times(self, run: Run, observation: Observation, orbit: Orbit) -> None:
        relative_orbit = orbit.with_epoch(orbit.epoch - run.study.orbit.epoch)
        days = relative_orbit.compute_eclipse_offsets(observation.days_since_epoch)
        self._batches["times"].append(
            {
                "run": run.key,
                **serialization.serialize_times(observation),
                "hours": 24 * days,
                "point": np.arange(len(days)),
                "region": np.array(REGIONS)[observation.region],
            }
        )

    def _add_estimates(self, key: RowBatch, estimates: Sequence[Estimate], first_position: int = 0) -> None:
        if not estimates:
            return
        columns = serialization.serialize_estimates(estimates)
        positions = first_position + np.arange(len(estimates))
        self._batches["estimates"].append(key | columns | {"position": positions})
        self._batches["upper_limits"] += [
            key | {"quantity": row.quantity, "upper_limit": row.upper_limit}
            for row in estimates
            if np.isfinite(row.upper_limit)
        ]

    def _delete_rows(self, table: str, key: RowBatch) -> None:
        """Delete the stored rows of `table` whose columns have the values in `key`."""
        condition = " AND ".join(f"{column} = ?" for column in key)
        self._statements.append((f"DELETE FROM {table} WHERE {condition}", list(key.values())))

    def _add_arrays(self, key: RowBatch, arrays: dict[str, np.ndarray], sparse: bool = False) -> None:
        """Add `arrays` in column-major order. `sparse` omits zeros, but the last entry gives the size."""
        for name, array in arrays.items():
            rows = _flatten_array(array.astype(float).T)
            if sparse:
                is_stored = (rows["value"] != 0) | (rows["position"] == array.size - 1)
                rows = {column: values[is_stored] for column, values in rows.items()}
            self._batches["arrays"].append(key | {"name": name} | rows)


def _flatten_array(array: np.ndarray) -> RowBatch:
    return {"position": np.arange(array.size, dtype=np.int32), "value": array.ravel()}


def _get_utc_now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


def _insert_batches(connection: duckdb.DuckDBPyConnection, table: str, batches: list[RowBatch]) -> None:
    """Insert `batches` into `table` in one statement, since each costs as much as thousands of rows."""
    array_names = [name for name, value in batches[0].items() if isinstance(value, np.ndarray)]
    scalar_names = list(dict.fromkeys(name for batch in batches for name in batch if name not in array_names))
    lengths = [len(batch[array_names[0]]) if array_names else 1 for batch in batches]
    arrays = {name: np.concatenate([batch[name] for batch in batches]) for name in array_names}
    arrays["part"] = np.repeat(np.arange(1, len(batches) + 1, dtype=np.int32), lengths)
    # Scalars are passed as text and cast once to their column's type. `str` round-trips floats exactly.
    scalar_texts = [[_format_scalar(batch.get(name)) for batch in batches] for name in scalar_names]
    types = {
        name: column_type for name, column_type, *_ in connection.execute(f"FROM {table} LIMIT 0").description
    }
    scalar_expressions = [f'(?::VARCHAR[]::{types[name]}[])[part] AS "{name}"' for name in scalar_names]
    connection.register("batch", arrays)
    columns = ", ".join([*scalar_expressions, *(f'"{name}"' for name in array_names)])
    connection.execute(f"INSERT INTO {table} BY NAME SELECT {columns} FROM batch", scalar_texts)
    connection.unregister("batch")


def _format_scalar(value: object) -> str | None:
    """Return `value` as text, or None for None and NaN."""
    return None if value is None or value != value else str(value)
