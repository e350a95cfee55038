"""`map-signal` must not certify a flare that the map absorbed."""

from dataclasses import replace

import numpy as np
import pytest

import eclmap
from eclmap.models.components.transients import Transients
from eclmap.simulation.true_maps import compute_planet_flux
from tests.fitting.simulated import (
    DAYS,
    DEPTH,
    INGRESS,
    ORBIT,
    fit_visits,
    make_study,
    make_visit,
    simulate_eclipse,
)
from tests.support import index_by


def fit_without_transients(flux):
    """Return the fit that cannot list a flare, and the same fit as if its study had allowed a search."""
    case = fit_visits(make_visit(flux, transients=False, jumps=[]), fit={"errors": "scaled"})
    return case, replace(case, study=make_study(make_visit(flux)))


def simulate_uniform_planet_with_flare():
    orbit = eclmap.Orbit(**ORBIT)
    uniform = compute_planet_flux(
        orbit, DAYS + orbit.epoch, np.zeros(len(DAYS)), 1e-6 * DEPTH * np.eye(121)[0]
    )
    minutes = (DAYS - INGRESS) * 1440
    return 1 + uniform + 6e-4 * np.clip(minutes + 1, 0, 1) * np.exp(-np.abs(minutes) / 8)


def test_an_absorbed_flare_is_not_a_map():
    stated, searched = fit_without_transients(simulate_uniform_planet_with_flare())
    assert stated.has_map
    assert not searched.has_map


@pytest.mark.slow
def test_check_and_verdict_name_the_flare_that_the_pilot_missed(monkeypatch):
    monkeypatch.setattr(Transients, "search_residuals", lambda self, residuals: None)
    visit = make_visit(simulate_uniform_planet_with_flare(), jumps=[])
    settings = {"errors": "scaled", "lmax": 1, "n": 1, "draws": 1000}
    results = eclmap.fit({"orbit": ORBIT, "visit": [visit], "fit": settings}, workers=1)
    check = index_by("name", results.table("checks"))["map-signal"]
    assert check["verdict"] == "look"
    assert "A flare could give" in check["message"]
    assert "of which a flare could give" in str(results.verdict())


@pytest.mark.parametrize("depth", [3 * DEPTH, 6 * DEPTH])
def test_a_hotspot_is_still_a_map(depth):
    _, searched = fit_without_transients(simulate_eclipse(depth=depth))
    assert searched.has_map
