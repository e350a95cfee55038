"""A transit whose depth disagrees with the study's radius: the dilution, and the check `transit-depth`."""

from functools import cache

import numpy as np
import pytest

import eclmap
from eclmap.checks import run_summary_checks
from eclmap.fitting.model_fit import fit_model
from eclmap.models.maps import parse_model
from tests.fitting.simulated import (
    DEPTH,
    ORBIT,
    assert_near,
    fit_visits,
    get_half_width,
    make_study,
    make_visit,
    simulate_eclipse,
)
from tests.fitting.test_transit import compute_batman_flux

DAYS = np.linspace(-0.1, 0.1, 250)
STAR = {"teff": 5000, "teff_sigma": 0, "model": "blackbody"}


def make_visits(true_dilution=0.0, rp_rs=ORBIT["rp_rs"], transit_noise=100e-6, **keys):
    orbit = eclmap.Orbit(
        **ORBIT | {"t_eclipse": None, "t_transit": 0.0, "rp_rs": rp_rs, "light_travel": False}
    )
    transit, eclipse = (
        (flux + true_dilution) / (1 + true_dilution)
        for flux in (compute_batman_flux(orbit, DAYS), simulate_eclipse(DAYS, rp_rs=rp_rs))
    )
    keys["band"] = [4.0, 5.0]
    return make_visit(transit, DAYS - 0.5, transit_noise, **keys), make_visit(eclipse, DAYS, 50e-6, 1, **keys)


@cache
def fit_case(**keys):
    return fit_visits(*make_visits(**keys), star=STAR)


def get_check(case):
    return run_summary_checks(case.result.summary).get("transit-depth")


def test_transit_that_agrees_leaves_the_depth_unchanged():
    inferred = fit_case()
    stated = fit_case(dilution=0)
    assert get_check(inferred).verdict == "pass"
    assert inferred.get_terms()["dilution"].probability < 0.02
    assert "dilution" not in stated.get_terms()
    assert get_half_width(inferred.depth) == pytest.approx(get_half_width(stated.depth), rel=0.1)
    assert inferred.depth.median == pytest.approx(stated.depth.median, abs=0.2 * get_half_width(stated.depth))


def test_dilution_scales_the_depth_in_every_model():
    case = fit_case(true_dilution=0.25)
    assert_near(case.depth, DEPTH, 100)
    assert_near(case.get_terms()["dilution"], 0.25, 0.04)
    assert case.result.summary.visits.estimates[0].median == case.depth.median
    check = get_check(case)
    assert check.verdict == "look"
    assert check.evidence["radii"]["apparent"][0] == pytest.approx(ORBIT["rp_rs"] / np.sqrt(1.25), rel=0.01)
    assert "state dilution = 0.2" in check.message
    assert "state orbit.rp_rs = 0.12" in check.message
    basis = case.result.basis.with_eigenmaps(2)
    depth = fit_model(
        case.result.problem, basis, make_study(*make_visits()).fit, parse_model("L2N3")
    ).estimates[0]
    assert depth.median == pytest.approx(case.depth.median, rel=0.015)
    assert get_half_width(depth) == pytest.approx(get_half_width(case.depth), rel=0.2)


@pytest.mark.slow
def test_noisy_transit_covers_both_explanations_with_one_temperature():
    case = fit_case(true_dilution=0.2, transit_noise=1200e-6)
    assert case.depth.low95 < DEPTH / 1.2 + 30
    assert case.depth.high95 > DEPTH
    # The eclipse's depth over the transit's is the same under both.
    truth = fit_case().estimates["dayside_temperature"].median
    assert_near(case.estimates["dayside_temperature"], truth, 0.025 * truth)


@pytest.mark.slow
@pytest.mark.parametrize(("rp_rs", "word"), [(0.125, "shallower"), (0.155, "deeper")])
def test_wrong_radius_is_measured_and_leaves_the_depth(rp_rs, word):
    case = fit_case(rp_rs=rp_rs)
    check = get_check(case)
    assert check.verdict == "look"
    assert word in check.message
    assert_near(case.orbit["rp_rs"], rp_rs, 0.002)
    assert_near(case.depth, DEPTH, 25)


def test_no_transit_gives_no_check():
    case = fit_visits(make_visits()[1])
    assert get_check(case) is None
    assert "dilution" not in case.get_terms()
