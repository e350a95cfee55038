"""Visits that differ in depth or in time: the shared ranges, `visit_summary` and `visit-agreement`."""

import re
from functools import cache

import numpy as np
import pytest
from scipy.stats import chi2, norm
from scipy.stats import t as student_t

import eclmap
from eclmap.checks import run_summary_checks
from eclmap.checks.visit_agreement import compute_significance
from eclmap.fitting.model_fit import fit_model
from eclmap.fitting.pilot import build_observed_basis
from eclmap.fitting.records import AgreementTest
from eclmap.fitting.visit_estimates import compute_agreement
from eclmap.models.maps import parse_model
from eclmap.results.source import open_source
from eclmap.store import restore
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
from tests.support import fetch_records

DAYS = np.linspace(-0.11, 0.11, 220)
DEPTHS = (2200.0, 3000.0, 3800.0)
DELAYS = (200.0, -280.0, 80.0)  # seconds, of an ingress of 1,000


def make_visits(depths=(DEPTH,) * 3, delays=(0.0,) * 3, noise=60e-6):
    return [
        make_visit(simulate_eclipse(DAYS, depth, delay), DAYS + 2 * index, noise, seed=index)
        for index, (depth, delay) in enumerate(zip(depths, delays, strict=False))
    ]


@cache
def fit_variable_visits():
    return fit_visits(*make_visits(DEPTHS, DELAYS))


def get_visit_rows(case, quantity):
    return [row for row in case.result.summary.visits.estimates if row.quantity == quantity]


def get_check(case):
    return run_summary_checks(case.result.summary).get("visit-agreement")


def test_each_visit_has_its_own_depth_and_time():
    case = fit_variable_visits()
    for row, depth in zip(get_visit_rows(case, "depth"), DEPTHS, strict=True):
        assert_near(row, depth, 40)
    for row, delay in zip(get_visit_rows(case, "t_eclipse"), DELAYS, strict=True):
        assert_near(row, ORBIT["t_eclipse"] + 2 * row.visit + delay / 86400, 20 / 86400)
    # The shared ephemeris is the visits' mean, whatever the linearization's path.
    assert [row.median for row in get_visit_rows(case, "eclipse_delay")] == pytest.approx(DELAYS, abs=35)
    check = get_check(case)
    assert check.verdict == "look"
    assert min(check.evidence["visits"].values()) > 10


def test_shared_depth_has_the_error_of_a_population_mean():
    case = fit_variable_visits()
    standard_error = np.std(DEPTHS, ddof=1) / np.sqrt(len(DEPTHS))
    # With an unknown width under a log-uniform prior, the mean's posterior is Student's t.
    expected = student_t.ppf(0.84, len(DEPTHS) - 1) * standard_error
    assert get_half_width(case.depth) == pytest.approx(expected, rel=0.15)
    assert case.depth.median == pytest.approx(np.mean(DEPTHS), abs=0.2 * standard_error)
    terms = case.get_terms()
    assert terms["depth_scatter"].probability == terms["time_scatter"].probability == 1
    assert terms["depth_scatter"].low < 100 * np.std(DEPTHS, ddof=1) / DEPTH < terms["depth_scatter"].high


def test_planet_flux_is_each_visits_own_even_for_delays_of_minutes():
    case = fit_variable_visits()
    truth = np.concatenate([simulate_eclipse(DAYS, *pair) - 1 for pair in zip(DEPTHS, DELAYS, strict=True)])
    scores = case.result.fit.scores
    assert np.std(scores.planet_flux - truth[scores.points]) < 20e-6
    assert np.std(scores.residual) == pytest.approx(60e-6, rel=0.1)
    assert case.checks["goodness"].verdict == "pass"


@pytest.mark.parametrize("name", ["uniform", "L2N2"])
def test_other_models_keep_their_own_map_and_include_the_scatter(name):
    case = fit_variable_visits()
    basis = case.result.basis.with_eigenmaps(2)
    depth = fit_model(
        case.result.problem, basis, make_study(*make_visits()).fit, parse_model(name)
    ).estimates[0]
    assert depth.median == pytest.approx(DEPTH, rel=0.07)
    assert get_half_width(depth) == pytest.approx(get_half_width(case.depth), rel=0.2)


def test_equal_visits_pass_and_stay_narrow():
    visits = make_visits()
    case = fit_visits(*visits)
    forbidden = fit_visits(*visits, fit={"variable_depth": False, "variable_time": False})
    assert get_check(case).verdict == "pass"
    assert get_half_width(case.depth) < 1.15 * get_half_width(forbidden.depth)
    assert case.get_terms()["depth_scatter"].probability < 0.2
    assert forbidden.get_terms().keys().isdisjoint({"depth_scatter", "time_scatter"})


@pytest.mark.slow
def test_stated_scatter_is_always_present_and_a_forbidden_one_is_still_reported():
    case = fit_visits(*make_visits((2800.0, 3200.0)), fit={"variable_depth": False, "variable_time": True})
    scatter = case.get_terms()["time_scatter"]
    assert (scatter.is_stated, scatter.probability) == (True, 1)
    assert "set fit.variable_depth = true" in get_check(case).message


@pytest.mark.slow
def test_common_delay_from_an_exact_ephemeris_is_reported():
    case = fit_visits(*make_visits(delays=(200.0,) * 3), orbit={"sigma": {"epoch": 0, "period": 0}})
    check = get_check(case)
    assert check.verdict == "look"
    assert float(re.search(r"all come about (\S+) s", check.message)[1]) == pytest.approx(200, abs=20)


def test_one_eclipse_repeats_the_shared_values_and_has_no_check():
    no_eclipse = make_visit(simulate_eclipse(DAYS + 0.2), DAYS + 1.2, seed=5)
    case = fit_visits(make_visits()[0], no_eclipse)
    (depth,) = get_visit_rows(case, "depth")
    assert (depth.visit, depth.low, depth.high) == (0, case.depth.low, case.depth.high)
    assert get_check(case) is None
    assert_near(case.depth, DEPTH, 25)


@pytest.mark.slow
def test_poor_visit_does_not_widen_a_good_one():
    good = make_visits()[0]
    alone = fit_visits(good).depth
    both = fit_visits(good, make_visit(simulate_eclipse(DAYS), DAYS + 2, 1500e-6, seed=1)).depth
    assert both.high95 - both.low95 < 1.15 * (alone.high95 - alone.low95)


@pytest.mark.slow
def test_undetected_planet_has_depths_but_no_times():
    case = fit_visits(*make_visits((0.0,) * 3))
    assert case.result.fit.status == "ok"
    assert case.depth.upper_limit < 50
    assert {row.quantity for row in case.result.summary.visits.estimates} == {"depth"}
    assert get_check(case).verdict == "pass"


@pytest.mark.slow
def test_channels_take_white_lights_delays_and_the_store_restores_them(tmp_path):
    visits = [
        make_visit(np.tile(simulate_eclipse(DAYS, DEPTH, delay), (2, 1)).T, DAYS + 2 * index, seed=index)
        for index, delay in enumerate(DELAYS)
    ]
    keys = {"orbit": ORBIT, "visit": visits, "fit": {"draws": 400}}
    study = eclmap.load_study(keys)
    store_path = tmp_path / "store.duckdb"
    eclmap.fit(keys, store_path, models=["smooth"], workers=1)
    results = eclmap.fit(keys, store_path, models=["L2N3"], workers=1)  # on the restored problem
    rows = fetch_records(results.table("visit_summary"))
    delays = [row["median"] for row in rows if row["quantity"] == "eclipse_delay"]
    assert delays == pytest.approx(2 * DELAYS, abs=40)
    for model in ("smooth", "L2N3"):
        points = results.table("points", [model]).fetchnumpy()
        assert np.std(points["residual"]) == pytest.approx(100e-6, rel=0.1)
        assert np.std(points["systematics"]) < 40e-6
    source = open_source(store_path)
    selection = source.build_selection(channel=1)
    problem = restore.load_channel_problem(source.store, selection)
    assert np.ptp(problem.delays) * 86400 == pytest.approx(np.ptp(DELAYS), abs=40)
    expected = build_observed_basis(study, eclmap.observe(study), *problem.geometry)
    np.testing.assert_allclose(
        restore.load_basis(source.store, selection, 0).design, expected.design, atol=1e-9
    )


@pytest.mark.parametrize("trend_std", [0.0, 2.0])
def test_agreement_equals_generalized_least_squares(trend_std):
    rng = np.random.default_rng(0)
    means = np.array([1.0, 4.0, 2.0, 9.0])
    stds = np.array([0.5, 1.0, 2.0, 1.5])
    trend = trend_std * np.arange(4.0)
    draws = rng.normal(means, stds, (40_000, 4)) + rng.normal(0, 20, (40_000, 1))
    differences = np.diff(np.eye(4), axis=0)
    covariance = differences @ (np.diag(stds**2) + np.outer(trend, trend)) @ differences.T
    expected = np.diff(means) @ np.linalg.solve(covariance, np.diff(means))
    test = compute_agreement([0, 1, 2, 5], draws, trend)
    assert (test.chi2, test.degrees_of_freedom) == (pytest.approx(expected, rel=0.03), 3)


def test_significance_is_that_of_the_p_value_even_where_it_underflows():
    assert compute_significance(AgreementTest(20.0, 5, 0)) == pytest.approx(norm.isf(chi2.sf(20, 5) / 2))
    assert compute_significance(AgreementTest(0.0, 3, 0)) == 0
    assert compute_significance(AgreementTest(1e4, 1, 0)) == pytest.approx(100, rel=1e-6)
