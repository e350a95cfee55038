import shutil

import numpy as np
import pytest

import eclmap
from eclmap.simulation.true_maps import Hotspot
from tests.app.stores import write_store
from tests.support import simulate_light_curve, write_study


@pytest.fixture(autouse=True)
def isolated_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def store(shared_directory):
    """The path of a fitted store with one visit and one channel. Tests only read it."""
    return shared_directory("app-store", write_store) / "study.duckdb"


@pytest.fixture(scope="session")
def spectrum_store(shared_directory):
    """The path of a fitted store with two visits and three channels. Tests only read it."""
    directory = shared_directory("app-spectrum", lambda path: write_store(path, channels=3, visits=2))
    return directory / "study.duckdb"


@pytest.fixture(scope="session")
def flare_store(shared_directory):
    """The path of a fitted store with an unmodelled flare, so that the `goodness` check fails."""

    def fit_study(directory):
        time, flux, error = simulate_light_curve()
        flux += 25 * error * np.exp(-(((time - 100.01) / 0.002) ** 2))
        visit = {"transients": False, "jumps": []}
        fit = {"lmax": 1, "n": 2, "draws": 400, "errors": "scaled"}
        eclmap.fit(write_study(directory, (time, flux, error), visit=visit, fit=fit), workers=1)

    return shared_directory("app-flare", fit_study) / "study.duckdb"


@pytest.fixture(scope="session")
def faint_results(shared_directory):
    """Results for a uniform planet at a low signal-to-noise ratio, with one cosmic ray."""
    time, flux, error = simulate_light_curve(
        point_count=200, noise=4e-4, hotspot=Hotspot(1000, 0, 0, 45, 1.0), half_span=0.07
    )
    flux[30] += 30 * error[30]
    settings = {"lmax": 1, "n": 3, "draws": 400}
    directory = shared_directory(
        "app-faint", lambda path: eclmap.fit(write_study(path, (time, flux, error), fit=settings), workers=1)
    )
    return eclmap.load(directory / "study.toml")


@pytest.fixture
def writable_store(store, tmp_path):
    """A copy of `store` that the test may modify."""
    return shutil.copytree(store.parent, tmp_path / "writable") / store.name
