"""Provenance as JSON, and posteriors in ArviZ's netCDF format."""

import io
import json
from pathlib import Path

import numpy as np

from eclmap import __version__
from eclmap.files import write_atomically
from eclmap.inference.samplers import CHAIN_COUNT
from eclmap.models.block import get_parameter_names
from eclmap.models.maps import parse_model
from eclmap.models.maps.smooth import SMOOTH
from eclmap.store import restore
from eclmap.store.selection import Selection, build_query
from eclmap.store.store import Store

_MAX_BATCH_VALUES = 2_000_000  # log likelihoods computed per batch


def load_provenance(store: Store, selection: Selection) -> dict[str, str]:
    """Load the selected run's version, settings (as JSON) and data hash."""
    record = restore.load_run_record(store, selection)
    settings = record.settings | {"fit": record.settings["fit"] | {"lmax": selection.lmax, "n": selection.n}}
    return {
        "study": selection.study,
        "run": record.run,
        "version": record.version,
        "exported_by_version": __version__,
        "data_hash": record.data_hash,
        "settings": json.dumps(settings),
    }


def format_provenance(store: Store, selection: Selection) -> bytes:
    """Serialize the run's provenance, `selection` and the study's text as UTF-8 JSON."""
    record = restore.load_run_record(store, selection)
    provenance = load_provenance(store, selection)
    details = {
        "settings": json.loads(provenance["settings"]),
        "selection": {
            "channel": selection.channel,
            "a": selection.a,
            "b": selection.b,
            "region": selection.region,
            "visit": selection.visit,
            "window": selection.window,
        },
        "remarks": record.remarks,
        "study_text": record.study_text,
    }
    return (json.dumps(provenance | details, indent=2, ensure_ascii=False) + "\n").encode()


def write_arviz(path: Path, store: Store, selection: Selection, model_name: str) -> int:
    """Write the draws and pointwise log likelihoods of `model_name` to the netCDF file `path`.

    Return the number of points whose elpd came from a refit.
    """
    import h5netcdf

    model = parse_model(model_name, selection.map_names)
    problem = restore.load_channel_problem(store, selection)
    (posterior,) = restore.load_posteriors(store, selection, model_name)
    blocks = problem.build_blocks(model, restore.load_basis(store, selection, 0), posterior.maps)
    solution = problem.solve_blocks(blocks)
    if model == SMOOTH:
        # The stored draws are marginalized over the hyperparameters, but the scores are conditional on the
        # most probable ones. Redraw at those, so that ArviZ reproduces the scores.
        whitened = np.random.default_rng(0).standard_normal((len(posterior.draws), len(solution.mean)))
        names = get_parameter_names(blocks)
        draws = solution.mean + whitened @ solution.transform.T
    else:
        names = posterior.names
        draws = posterior.draws
        whitened = np.linalg.solve(solution.transform, (draws - solution.mean).T).T
    (points,) = store.run_queries(
        build_query(selection, "points", "time", "elpd", "pareto_k", "refit", model=model_name)
    )
    coordinates = {
        "chain": np.arange(CHAIN_COUNT),
        "draw": np.arange(len(draws) // CHAIN_COUNT),
        "point": problem.points,
    }

    def add_group(
        file: h5netcdf.File, name: str, /, *dimensions: str, **variables: np.ndarray
    ) -> h5netcdf.Group:
        group = file.create_group(name)
        group.attrs.update(file.attrs)
        for dimension in dimensions:
            group.dimensions[dimension] = len(coordinates[dimension])
            group.create_variable(dimension, (dimension,), data=coordinates[dimension])
        for variable, values in variables.items():
            group.create_variable(variable.replace("/", "_"), dimensions, data=values)
        return group

    # HDF5 crashes the process if a write fails, so the file is built in memory.
    buffer = io.BytesIO()
    with h5netcdf.File(buffer, "w") as file:
        file.attrs.update(load_provenance(store, selection), model=model_name, channel=str(problem.channel))
        by_chain = draws.T.reshape(len(names), CHAIN_COUNT, -1)
        add_group(file, "posterior", "chain", "draw", **dict(zip(names, by_chain, strict=True)))
        add_group(file, "observed_data", "point", flux=problem.flux)
        scores = {f"eclmap_{key}": points[key].astype(float) for key in ("elpd", "pareto_k", "refit")}
        add_group(file, "constant_data", "point", time=points["time"], flux_err=problem.noise.error, **scores)
        likelihood_group = add_group(file, "log_likelihood", *coordinates)
        log_likelihood = likelihood_group.create_variable("flux", tuple(coordinates), float)
        batch_size = max(1, _MAX_BATCH_VALUES // len(problem.points))
        for chain, chain_draws in enumerate(np.split(whitened, CHAIN_COUNT)):
            for start in range(0, len(chain_draws), batch_size):
                batch = chain_draws[start : start + batch_size]
                log_likelihood[chain, start : start + len(batch)] = (
                    solution.log_norm - 0.5 * solution.compute_residuals(batch) ** 2
                )
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(buffer.getbuffer())
    return int(points["refit"].sum())
