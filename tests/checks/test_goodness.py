"""`goodness` fails only for a misfit that could move the numbers, and names its cause."""

import numpy as np
import pytest
from scipy.signal import lfilter

from eclmap.checks import goodness
from eclmap.checks.misfit_influence import MisfitInfluence
from eclmap.checks.residuals import Residuals
from eclmap.inference.linear import LinearEquations, solve_least_squares
from tests.fitting.simulated import (
    DAYS,
    DEPTH,
    NOISE,
    fit_visits,
    get_half_width,
    make_visit,
    simulate_eclipse,
)

# These forbid the terms that would absorb a misfit.
RIGID_VISIT = {"transients": False, "detector": "none", "jumps": [], "ramp": False, "baseline": "linear"}
RIGID_FIT = {"errors": "scaled", "draws": 400}
EXACT_ORBIT = {"sigma": dict.fromkeys(("epoch", "period", "a_rs", "inc", "rp_rs"), 0)}
MINUTES = (DAYS - DAYS[0]) * 1440
# The signal, in units of the noise, by a phrase of its cause.
HARMFUL_SIGNALS = {
    "a flare": 15 * np.exp(-np.abs(DAYS + 0.01) / 0.004) * (DAYS > -0.01),
    "a dip": -6.0 * (np.abs(DAYS - 0.003) < 0.01),
    "a step at 100.060": 6.0 * (DAYS > 0.06),
    "a ramp": 25 * np.exp(-MINUTES / 12),
    "spacecraft's orbit": -8 * np.exp(-(MINUTES % 96) / 12),
    "slow waves. Leave errors unset": 10 * np.sin(MINUTES / 5),
}


def run_goodness(case):
    result = case.result
    return goodness.run_check(
        Residuals.from_problem(result.problem, result.basis, case.observation, case.study.orbit)
    )


def fit_rigid_model(signal, seed=0):
    visit = make_visit(simulate_eclipse() + NOISE * signal, seed=seed, **RIGID_VISIT)
    return fit_visits(visit, fit=RIGID_FIT)


def test_influence_equals_dense_refits():
    rng = np.random.default_rng(0)
    design = rng.normal(size=(80, 5))
    design[40:, 0] = design[:40, 1] = 0  # each visit has one parameter of its own
    values = rng.normal(size=80) + 5 * (np.arange(80) // 6 == 9)
    prior = np.diag([0, 0, 3.0, 2.0, 1.0])
    visits = [(slice(0, 40), np.array([0, 2, 3, 4])), (slice(40, 80), np.array([1, 2, 3, 4]))]
    solution = solve_least_squares(
        [LinearEquations(indices, design[rows][:, indices], values[rows]) for rows, indices in visits],
        [LinearEquations(np.arange(5), prior, np.zeros(5))],
        5,
        np.zeros(80),
    )
    gradients = solution.transform[2:].T
    sigmas = np.linalg.norm(gradients, axis=0)
    influence = MisfitInfluence(solution, gradients / sigmas)

    def solve_dense(columns, targets):
        stacked = np.vstack([columns, np.pad(prior, ((0, 0), (0, columns.shape[1] - 5)))])
        mean, (chi2,), *_ = np.linalg.lstsq(stacked, np.r_[targets, np.zeros(5)])
        variance = np.diag(np.linalg.inv(stacked.T @ stacked))
        return (mean - np.pad(solution.mean, (0, len(mean) - 5)))[2:5] / sigmas, variance[2:5], chi2

    excluded_mask = (np.arange(80) > 35) & (np.arange(80) < 60)
    refit = influence.exclude_points(excluded_mask)
    shift, variance, _ = solve_dense(design[~excluded_mask], values[~excluded_mask])
    np.testing.assert_allclose(refit.shift, shift, rtol=1e-6)
    np.testing.assert_allclose(refit.added_variance, variance / sigmas**2 - 1, rtol=1e-6)

    columns = rng.normal(size=(40, 2))
    delta_chi2, actual_shift = influence.add_columns(solution.segments[1], columns)
    shift, _, chi2 = solve_dense(np.hstack([design, np.pad(columns, ((40, 0), (0, 0)))]), values)
    np.testing.assert_allclose(actual_shift, shift, rtol=1e-6)
    assert delta_chi2 == pytest.approx(solution.chi2 - chi2)


@pytest.mark.parametrize("cause", HARMFUL_SIGNALS)
def test_harmful_misfit_fails_with_its_cause(cause):
    result = run_goodness(fit_rigid_model(HARMFUL_SIGNALS[cause]))
    assert result.verdict == "fail" and cause in result.message


def test_stray_points_fail_only_where_they_move_the_numbers():
    case = fit_rigid_model(7.0 * (np.abs(DAYS - 0.075) < 0.0006))
    result = run_goodness(case)
    start, end = result.evidence["window"]
    assert result.verdict == "look" and 100.073 < start < 100.075 < end < 100.077
    assert abs(case.depth.median - fit_rigid_model(0.0).depth.median) < get_half_width(case.depth)
    assert run_goodness(fit_rigid_model(12.0 * (np.abs(DAYS + 0.02) < 0.0012))).verdict == "fail"


def test_step_that_the_map_absorbs_fails():
    case = fit_rigid_model(8.0 * (DAYS > 0.03))
    assert abs(case.depth.median - DEPTH) > 3 * get_half_width(case.depth)
    assert run_goodness(case).verdict == "fail"


def test_wrong_exact_orbit_is_named():
    visit = make_visit(simulate_eclipse(a_rs=4.2, inc=83.6), **RIGID_VISIT)
    result = run_goodness(fit_visits(visit, fit=RIGID_FIT, orbit=EXACT_ORBIT))
    assert result.verdict == "fail" and "a wrong orbit" in result.message


@pytest.mark.slow
@pytest.mark.parametrize(
    ("key", "change"), [("variable_depth", {"depth": 4500}), ("variable_time", {"delay_seconds": 150})]
)
def test_differing_visit_is_named(key, change):
    visits = [
        make_visit(simulate_eclipse(**keys), DAYS + index, seed=index, **RIGID_VISIT)
        for index, keys in enumerate([{}, {}, change, {}])
    ]
    fit = RIGID_FIT | {"variable_depth": False, "variable_time": False}
    result = run_goodness(fit_visits(*visits, fit=fit, orbit=EXACT_ORBIT))
    assert result.verdict == "fail" and key in result.message


@pytest.mark.slow
def test_strong_correlated_noise_passes_if_it_is_fitted():
    granulation = lfilter([NOISE], [1, -0.99], np.random.default_rng(1).normal(size=len(DAYS)))
    assert granulation.std() > 4 * NOISE
    assert run_goodness(fit_visits(make_visit(simulate_eclipse() + granulation))).verdict == "pass"


@pytest.mark.parametrize(
    ("factor", "errors", "verdict", "cause"),
    [(6, "scaled", "look", "too small"), (6, "given", "fail", "too small"), (100, "scaled", "fail", "unit")],
)
def test_small_errors_fail_unless_they_are_rescaled(factor, errors, verdict, cause):
    visit = make_visit(simulate_eclipse(), error=NOISE / factor, **RIGID_VISIT)
    result = run_goodness(fit_visits(visit, fit=RIGID_FIT | {"errors": errors}))
    assert result.verdict == verdict and cause in result.message
