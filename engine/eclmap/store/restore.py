"""Loading of runs, bases, channel problems and posteriors from a store."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import batched, groupby
from operator import itemgetter
from typing import Any

import numpy as np

from eclmap.errors import InputError
from eclmap.fitting.posterior import Posterior
from eclmap.fitting.problem import ChannelProblem, VisitCalibration
from eclmap.geometry import MAX_LMAX
from eclmap.geometry.orbit import Orbit
from eclmap.maps.temperature import TemperatureScale
from eclmap.models.basis import Basis, build_basis, get_point_delays
from eclmap.models.block import Block
from eclmap.models.noise import deserialize_noise
from eclmap.models.parameter import Role
from eclmap.store.selection import Query, Row, Selection, build_query
from eclmap.store.serialization import deserialize_fitted_orbit, deserialize_scale
from eclmap.store.store import Store
from eclmap.store.views import QueryResult

_DRAWS_SQL = """
SELECT COLUMNS('^value') FROM draws
WHERE channel = ? AND fit = (SELECT fit FROM fits WHERE run = ? AND channel = ? AND model = ?)
ORDER BY position
"""
_NAMES_SQL = "SELECT names FROM fits WHERE run = ? AND channel = ? AND model = ? AND names IS NOT NULL"
_PARAMETERS_SQL = """
SELECT position, block, role, visit, names FROM parameters JOIN pilots USING (run, channel)
WHERE run = ? AND channel = ? ORDER BY position
"""
_GEOMETRY_SQL = """
SELECT name, value FROM arrays WHERE run = ? AND model = '' AND name IN ('orbit', 'delays')
QUALIFY channel = arg_min(channel, abs(channel - ?)) OVER () ORDER BY position
"""
_LARGEST_MAPS_SQL = """
SELECT lmax, list(value ORDER BY position) AS value FROM arrays JOIN (
    SELECT DISTINCT ON (lmax) run, channel, model, lmax FROM fits
    WHERE run = ? AND whole AND elpd IS NOT NULL AND lmax <= ? ORDER BY lmax, n DESC, channel
) USING (run, channel, model) WHERE name = 'maps' GROUP BY lmax
"""


@dataclass(frozen=True)
class RunRecord:
    """The provenance of a run."""

    run: str
    version: str  # of the eclmap that created the run
    data_hash: str
    study_text: str | None
    settings: dict[str, Any]
    remarks: list[str]

    @property
    def orbit(self) -> Orbit:
        return Orbit(**self.settings["orbit"])

    @property
    def map_names(self) -> tuple[str, ...]:
        """The names of the study's user maps."""
        return tuple(entry["name"] for entry in self.settings.get("maps", ()))


def load_run_record(store: Store, selection: Selection) -> RunRecord:
    """Return the provenance of the selected run."""
    (row,) = store.read_table(selection, "run_settings", run=selection.run).to_rows()
    return RunRecord(
        run=row["run"],
        version=row["version"],
        data_hash=row["data_hash"],
        study_text=row["study_text"],
        settings=json.loads(row["settings"]),
        remarks=json.loads(row["remarks"]),
    )


def load_run_sources(store: Store) -> list[tuple[str, str]]:
    """Return (settings JSON, study text) for each opened run. The settings hold each file's SHA-256."""
    sql = "SELECT settings, study_text FROM run_settings WHERE study_text IS NOT NULL"
    (runs,) = store.run_queries(Query(Selection(), sql))
    return list(zip(runs["settings"], runs["study_text"], strict=True))


def load_basis(store: Store, selection: Selection, lmax: int) -> Basis:
    """Return the selected run's basis, with eigenmaps up to `lmax`.

    An eigenmap that a fit used is read from the store, and the others are recomputed.
    """
    sql = "SELECT point, visit, clock, exposure FROM times WHERE run = ? AND observed ORDER BY point"
    times, largest_maps, geometry = store.run_queries(
        Query(selection, sql, (selection.run,)),
        Query(selection, _LARGEST_MAPS_SQL, (selection.run, lmax)),
        Query(selection, _GEOMETRY_SQL, (selection.run, selection.channel or 0)),
    )
    stated_orbit = load_run_record(store, selection).orbit
    orbit = deserialize_fitted_orbit(stated_orbit, geometry["value"][geometry["name"] == "orbit"])
    delays = get_point_delays(tuple(geometry["value"][geometry["name"] == "delays"]), times["visit"])
    days_since_epoch = times["clock"] - (orbit.epoch - stated_orbit.epoch) - delays
    basis = build_basis(orbit, times["point"], days_since_epoch, times["exposure"], MAX_LMAX).with_eigenmaps(
        lmax
    )
    for degree, values in zip(largest_maps["lmax"], largest_maps["value"], strict=True):
        maps = np.reshape(values, ((degree + 1) ** 2, -1)).T[1:]
        basis.eigenmaps[degree].maps[: len(maps)] = maps
    return basis


def load_channel_problem(store: Store, selection: Selection) -> ChannelProblem:
    """Return the linear problem of the selected channel. Raise InputError if it has no pilot."""
    key = (selection.run, selection.channel)
    where = "WHERE run = ? AND channel = ?"
    pilots, calibrations, array_rows, times, parameter_rows = store.run_queries(
        Query(selection, f"FROM pilots {where} AND pilot IS NOT NULL", key),
        Query(selection, f"FROM calibrations {where} ORDER BY visit", key),
        _build_arrays_query(selection, ""),
        build_query(selection, "times", "visit", order=("point",), run=selection.run),
        Query(selection, _PARAMETERS_SQL, key),
    )
    if not len(pilots):
        raise InputError(f"Channel {selection.channel} has not been fitted. Run eclmap fit first.")
    (pilot,) = pilots.to_rows()
    arrays = _deserialize_arrays(array_rows)
    points = arrays["points"].astype(int)
    parameters = _deserialize_parameters(parameter_rows)
    empty = np.empty(0)
    smooth_maps = arrays.get("smooth_maps", empty).reshape((MAX_LMAX + 1) ** 2, -1).T
    orbit_parameter_count = sum(row["role"] == Role.ORBIT for row in parameters)
    stated_orbit = load_run_record(store, selection).orbit
    return ChannelProblem(
        channel=pilot["channel"],
        pilot_model=pilot["pilot"],
        orbit=deserialize_fitted_orbit(stated_orbit, arrays.get("orbit", empty)),
        calibrations=tuple(
            VisitCalibration(row["visit"], row["level"], row["error_scale"], row["ramp"])
            for row in calibrations.to_rows()
        ),
        points=points,
        visit=times["visit"][points],
        flux=arrays["flux"],
        noise=deserialize_noise(arrays, times["visit"][points]),
        baseline=arrays["baseline"],
        blocks=tuple(_deserialize_blocks(parameters, arrays, times["visit"][points])),
        smooth_maps=smooth_maps,
        smooth_prior=arrays.get("smooth_prior", empty).reshape(max(len(smooth_maps), 1), -1).T,
        orbit_prior_rows=arrays.get("ephemeris", empty).reshape(orbit_parameter_count + 1, -1).T,
        time_derivative=arrays["time_slope"],
        visible_mask=arrays["seen"].astype(bool),
        is_nightside_visible=pilot["sees_night"],
        temperature_scale=deserialize_scale(arrays, pilot["star"], stated_orbit) if pilot["star"] else None,
        delays=tuple(arrays.get("delays", empty).tolist()),
    )


def load_temperature_scales(store: Store, selection: Selection) -> dict[int, TemperatureScale]:
    """Return the temperature scale of each channel of the selected run that has one."""
    sql = """
        SELECT channel, star, name, list(value ORDER BY position) AS value
        FROM arrays JOIN pilots USING (run, channel)
        WHERE run = ? AND name IN ('log_flux', 'temperature_terms') GROUP BY ALL ORDER BY channel
    """
    (stored,) = store.run_queries(Query(selection, sql, (selection.run,)))
    orbit = load_run_record(store, selection).orbit
    return {
        channel: deserialize_scale({row["name"]: np.asarray(row["value"]) for row in rows}, star, orbit)
        for (channel, star), rows in groupby(stored.to_rows(), itemgetter("channel", "star"))
    }


def _deserialize_parameters(parameter_rows: QueryResult) -> list[Row]:
    names = json.loads(parameter_rows["names"][0]) if len(parameter_rows) else []
    return [row | {"name": name} for row, name in zip(parameter_rows.to_rows(), names, strict=True)]


def _deserialize_blocks(
    parameters: list[Row], arrays: dict[str, np.ndarray], visits: np.ndarray
) -> Iterator[Block]:
    """Yield the blocks that `add_channel_problem` stored. `visits` (point,) is each point's visit."""
    prior = arrays.get("prior", np.empty(0)).reshape(len(parameters), -1).T
    origin = arrays.get("origin", np.zeros(len(parameters)))
    prior_mean = arrays.get("prior_mean", np.zeros(len(prior)))
    columns = arrays["columns"]
    for (name, role, visit), group in groupby(parameters, itemgetter("block", "role", "visit")):
        names, indices = zip(*((row["name"], row["position"]) for row in group), strict=True)
        point_count = len(visits) if visit is None else np.count_nonzero(visits == visit)
        block_columns, columns = np.split(columns, [point_count * len(names)])
        prior_mask = prior[:, indices].any(axis=1)
        yield Block(
            name,
            Role(role),
            names,
            block_columns.reshape(-1, point_count).T,
            visit,
            prior[prior_mask][:, indices],
            prior_mean[prior_mask],
            origin[list(indices)],
        )


def load_posteriors(store: Store, selection: Selection, *models: str) -> list[Posterior]:
    """Return the posteriors of `models` in the selected channel. Raise InputError if one has no draws."""
    queries = []
    for model in models:
        key = (selection.run, selection.channel, model)
        queries += [
            Query(selection, _NAMES_SQL, key),
            Query(selection, _DRAWS_SQL, (selection.channel, *key)),
            _build_arrays_query(selection, model),
        ]
    parameter_rows, *results = store.run_queries(
        Query(selection, _PARAMETERS_SQL, (selection.run, selection.channel)), *queries
    )
    shared_roles = {row["name"]: Role(row["role"]) for row in _deserialize_parameters(parameter_rows)}
    return [
        _deserialize_posterior(model, shared_roles, *tables)
        for model, tables in zip(models, batched(results, 3, strict=True), strict=True)
    ]


def _deserialize_posterior(
    model: str, shared_roles: dict[str, Role], fit: QueryResult, draws: QueryResult, array_rows: QueryResult
) -> Posterior:
    if not len(fit):
        raise InputError(
            f"{model} has no draws: it is degenerate, failed or not fitted. See the scores table."
        )
    names = tuple(json.loads(fit["names"][0]))
    arrays = _deserialize_arrays(array_rows)
    roles = tuple(shared_roles.get(name, Role.PLANET) for name in names)
    # Format 1 holds the draws of every parameter.
    sampled_count, seed = map(int, arrays.get("sampled", (len(names), 0)))
    chains = [np.ma.compressed(chain) for chain in draws.columns.values()]
    return Posterior(
        names=names,
        roles=roles,
        best_fit=arrays["best"],
        transform=arrays["transform"].reshape(len(names), -1).T,
        offsets=np.concatenate(chains).reshape(-1, sampled_count),
        seed=seed,
        maps=arrays["maps"].reshape(-1, roles.count(Role.PLANET)).T if "maps" in arrays else np.empty((0, 1)),
    )


def _build_arrays_query(selection: Selection, model: str) -> Query:
    sql = """
        SELECT name, list(position) AS position, list(value) AS value FROM arrays
        WHERE run = ? AND channel = ? AND model = ? GROUP BY name
    """
    return Query(selection, sql, (selection.run, selection.channel, model))


def _deserialize_arrays(array_rows: QueryResult) -> dict[str, np.ndarray]:
    """Return flat arrays by name, with omitted zeros restored. Matrices are column-major, for compression."""
    rows = zip(array_rows["name"], array_rows["position"], array_rows["value"], strict=True)
    return {name: np.bincount(position, np.ma.filled(value, np.nan)) for name, position, value in rows}
