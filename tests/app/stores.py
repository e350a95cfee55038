"""Fitted stores of simulated studies, for the tests of the app, the charts and the exports."""

from unittest.mock import patch

import numpy as np
import tomlkit

import eclmap
from eclmap import Orbit
from eclmap.fitting.model_fit import fit_model
from eclmap.fitting.records import ModelFit
from eclmap.models.maps import list_default_models
from eclmap.observation.observe import observe
from eclmap.results.source import load_study_source
from eclmap.simulation.true_maps import compute_planet_flux
from eclmap.store.writer import StoreWriter, acquire_lease
from tests.support import HOTSPOT, ORBIT

LMAX = 3
N = 5
MODELS = [model.name for model in list_default_models(LMAX, N)]
POINT_COUNT = 360
NOISE = 6e-5
OUTLIER_INDEX = 200
OUTLIER_SIGMA = 4.25  # above the threshold of the `outliers` check, and below that of clipping


def write_store(
    directory, *, channels=1, visits=1, models=MODELS, model_statuses=None, name="Test b", **fit_keys
):
    """Write a simulated study in `directory`, fit `models` with `eclmap.fit`, and return the store's path.

    `model_statuses` maps a model's name to the (status, reason) that replaces its fit. `fit_keys` go under
    [fit]. Positivity is off: the draws are then independent normals, which are equal on every processor.
    """
    study_path = _write_study(directory, channels, visits, name, fit_keys)

    def fit_or_fail(problem, basis, settings, model):
        if status := (model_statuses or {}).get(model.name):
            return ModelFit(problem.channel, model, *status)
        return fit_model(problem, basis, settings, model)

    if not models:
        return _write_unfitted_store(study_path)
    with patch("eclmap.runner.jobs.fit_model", fit_or_fail):
        eclmap.fit(study_path, models=None if models == MODELS else models, workers=1)
    return study_path.with_suffix(".duckdb")


def _write_study(directory, channel_count, visit_count, name, fit_keys):
    directory.mkdir(exist_ok=True)
    orbit = Orbit(**ORBIT)
    rng = np.random.default_rng(1)
    band_edges = 3.0 + np.arange(channel_count + 1)
    for visit in range(visit_count):
        days = np.linspace(-0.1213, 0.1071, POINT_COUNT) + 2.0001 * visit
        planet = compute_planet_flux(orbit, days, np.zeros(POINT_COUNT), HOTSPOT.compute_coefficients(orbit))
        noise = rng.normal(0, NOISE, (POINT_COUNT, channel_count))
        if visit == 0:
            noise[OUTLIER_INDEX] = OUTLIER_SIGMA * NOISE
        flux = 1 + planet[:, None] * (1 + 0.2 * np.arange(channel_count)) + noise
        flux *= 1 + 0.004 * visit * (days - days.mean())[:, None]
        columns = {"time": days + 100, "flux": flux, "flux_err": np.full(flux.shape, NOISE)}
        np.savez(
            directory / f"visit{visit}.npz", **columns, wave_low=band_edges[:-1], wave_high=band_edges[1:]
        )
    study = {
        "name": name,
        "orbit": ORBIT,
        "star": {"teff": 5500},
        "visit": [{"file": f"visit{visit}.npz"} for visit in range(visit_count)],
        "fit": {"lmax": LMAX, "n": N, "positive": False, "draws": 400} | fit_keys,
    }
    (directory / "study.toml").write_text(tomlkit.dumps(study), encoding="utf-8")
    return directory / "study.toml"


def _write_unfitted_store(study_path):
    """Write the store as it is between reading the data and the end of the pilot fit."""
    source = load_study_source(study_path)
    with acquire_lease(source.store.path) as lease:
        writer = StoreWriter(source.store.path, lease)
        writer.add_run(source.run, observe(source.run.study))
        writer.open_run(source.run, source.selection.study_file)
        writer.commit()
    return source.store.path
