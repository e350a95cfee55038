"""The pilot on raw HST, CHEOPS and Spitzer light curves, and on groups of regressors."""

import numpy as np
import pytest

import eclmap
from eclmap.errors import InputError
from eclmap.fitting.visits import build_visit_fits
from tests.fitting.detector_simulations import (
    MINUTE,
    make_orbit_days,
    simulate_cheops,
    simulate_hst,
    simulate_spitzer,
)
from tests.fitting.simulated import (
    DAYS,
    DEPTH,
    assert_near,
    fit_visits,
    get_half_width,
    make_study,
    make_visit,
    simulate_eclipse,
)

HST_DAYS = make_orbit_days()
ORBIT_INDEX, EXPOSURE_INDEX = np.divmod(np.arange(len(HST_DAYS)), 21)


@pytest.mark.parametrize("has_column", [False, True])
def test_hook_and_scan_offset_are_recovered(has_column):
    hook = np.exp(-2.3 * EXPOSURE_INDEX / 8) * np.where(ORBIT_INDEX, -1500e-6, -5000e-6)
    scan = EXPOSURE_INDEX % 2
    flux = simulate_eclipse(HST_DAYS, 800) * (1 + hook + 2000e-6 * scan)
    regressors = {"scan": scan} if has_column else {}
    case = fit_visits(make_visit(flux, HST_DAYS, 50e-6, ramp=False, regressors=regressors))
    terms = case.get_terms()
    assert_near(case.depth, 800, 30)
    assert_near(terms["hook"], -1500, 120)
    assert_near(terms["hook_time"], 8, 1.5)
    assert_near(terms["hook_first"], -3500, 120)
    assert ("scan_offset" in terms) != has_column
    assert_near(terms["by_scan" if has_column else "scan_offset"], 1000 if has_column else 2000, 20)


def test_hooks_keep_their_start_in_a_masked_window():
    mask = [[100 + HST_DAYS[42] - MINUTE, 100 + HST_DAYS[45] + MINUTE]]
    study = make_study(make_visit(simulate_eclipse(HST_DAYS), HST_DAYS, mask=mask))
    observation = eclmap.observe(study)
    points = np.flatnonzero(observation.used(0))[30:70]
    series = build_visit_fits(study, observation, points)[0].data.detector_series
    np.testing.assert_allclose(
        series["orbit_days_since_start"] / MINUTE, 2.3 * EXPOSURE_INDEX[points], atol=1e-6
    )
    np.testing.assert_array_equal(series["orbit_index"], ORBIT_INDEX[points])


def test_roll_is_reported_as_its_rms():
    days = make_orbit_days(98.77, 62, 1.0)
    phase = 2 * np.pi * days / (98.77 * MINUTE)
    modulation = 300e-6 * np.sin(phase + 1) + 150e-6 * np.cos(3 * phase)
    case = fit_visits(make_visit(simulate_eclipse(days, 400) * (1 + modulation), days))
    assert_near(case.get_terms()["roll"], 1e6 * modulation.std(), 12)
    assert_near(case.depth, 400, 30)


@pytest.mark.parametrize(
    ("simulate", "options", "depth", "max_half_width"),
    [
        (simulate_hst, {}, 800, 70),
        (simulate_cheops, {}, 400, 30),
        (simulate_spitzer, {}, 1500, 60),
        (simulate_spitzer, {"has_pixels": True}, 1500, 60),
    ],
)
def test_systematics_of_other_shapes_leave_white_noise(simulate, options, depth, max_half_width):
    case = fit_visits(simulate(0, **options))
    assert_near(case.depth, depth, max_half_width)
    assert case.get_terms()["error_scale"].median == pytest.approx(1, abs=0.2)


def test_false_recognition_changes_little():
    visit = simulate_hst(0, has_systematics=False)
    actual = fit_visits(visit).depth
    expected = fit_visits(visit | {"detector": "none"}).depth
    assert get_half_width(actual) == pytest.approx(get_half_width(expected), rel=0.15)
    assert abs(actual.median - expected.median) < 0.3 * get_half_width(expected)


def test_collinear_regressors_are_an_error_only_without_inference():
    drift = np.random.default_rng(2).standard_normal(len(DAYS))
    visit = make_visit(simulate_eclipse() * (1 + 500e-6 * drift), regressors={"a": drift, "b": 2 * drift})
    case = fit_visits(visit)
    assert_near(case.depth, DEPTH, 20)
    assert_near(case.get_terms()["white_noise"], 100, 5)
    with pytest.raises(InputError, match="do not repeat each other"):
        fit_visits(visit, fit={"infer": False})
