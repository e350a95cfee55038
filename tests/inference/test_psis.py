"""PSIS-LOO and the convergence diagnostics, against ArviZ."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy.special import logsumexp

from eclmap import InputError, psis_loo
from eclmap.inference.loo.psis import compute_linear_loo
from eclmap.inference.samplers.diagnostics import compute_ess_and_rhat
from tests.support import solve_weighted_least_squares


def assert_equals_arviz(loo, log_lik, r_eff=1.0):
    log_weights, k = array_stats.psislw(log_lik, r_eff=r_eff)
    np.testing.assert_allclose(loo.elpd, logsumexp(log_weights + log_lik, axis=1), rtol=0, atol=1e-8)
    np.testing.assert_allclose(loo.pareto_k, k, rtol=0, atol=1e-8)
    np.testing.assert_allclose(
        loo.lppd, logsumexp(log_lik, axis=1, b=1 / log_lik.shape[1]), rtol=0, atol=1e-8
    )


LOG_LIK_GENERATORS = {
    "narrow": lambda rng, shape: -0.5 * rng.normal(rng.normal(size=(shape[0], 1)), 0.05, shape) ** 2,
    "all widths": lambda rng, shape: rng.normal(size=shape) * np.geomspace(1e-3, 20, shape[0])[:, None],
    "outliers": lambda rng, shape: -0.5 * rng.normal(np.linspace(0, 60, shape[0])[:, None], 2, shape) ** 2,
    "heavy-tailed": lambda rng, shape: -rng.exponential(1.0, shape) * np.linspace(0.1, 3, shape[0])[:, None],
    "bounded": lambda rng, shape: rng.uniform(0, 1.39, shape) - 1e4,
    "repeated draws": lambda rng, shape: rng.normal(size=shape).repeat(3, axis=1)[:, : shape[1]],
}


@pytest.mark.parametrize(
    ("distribution", "draw_count"),
    [(name, count) for name in LOG_LIK_GENERATORS for count in (1000, 4000, 20000)]
    + [("narrow", 30), ("heavy-tailed", 101)],
)
def test_psis_equals_arviz(distribution, draw_count):
    log_lik = LOG_LIK_GENERATORS[distribution](np.random.default_rng(draw_count), (40, draw_count))
    assert_equals_arviz(psis_loo(log_lik), log_lik)


def test_r_eff_with_a_read_only_transposed_float32_array():
    log_lik = np.random.default_rng(0).normal(size=(300, 1100)).astype(np.float32).T
    log_lik.flags.writeable = False
    assert_equals_arviz(psis_loo(log_lik, r_eff=0.4), log_lik.astype(float), r_eff=0.4)


@pytest.mark.parametrize("size", [1, 4, 7, 13])
def test_linear_loo_equals_arviz_on_the_full_matrix(size):
    rng = np.random.default_rng(size)
    problem = solve_weighted_least_squares(
        rng.standard_t(2, (120, size)), rng.standard_t(3, 120), rng.uniform(0.5, 2, 120)
    )
    z = rng.normal(size=(4000, size))
    log_lik = problem.log_norm[:, None] - 0.5 * problem.compute_residuals(z).T ** 2
    assert_equals_arviz(compute_linear_loo(problem, z), log_lik)


def test_a_constant_likelihood_is_exact():
    loo = psis_loo(np.full((2, 400), -3.25))
    assert loo.elpd.tolist() == [-3.25, -3.25]
    assert (loo.pareto_k < loo.k_limit).all()


def test_a_tail_that_cannot_be_fitted_is_flagged():
    log_lik = np.zeros((2, 400))
    log_lik[0, 7] = -5
    log_lik[1, :3] = -5000
    loo = psis_loo(log_lik)
    assert (loo.pareto_k == np.inf).all()
    np.testing.assert_allclose(loo.elpd, np.log(400) - logsumexp(-log_lik, axis=1))


def test_k_limit_depends_on_the_draw_count():
    rng = np.random.default_rng(0)
    assert [psis_loo(rng.normal(size=(1, count))).k_limit for count in (100, 4000)] == [0.5, 0.7]


@pytest.mark.parametrize("invalid_value", [np.nan, np.inf, -np.inf])
def test_non_finite_log_lik_is_rejected(invalid_value):
    log_lik = np.random.default_rng(0).normal(size=(1500, 100))
    log_lik[1200, 50] = invalid_value
    with pytest.raises(InputError, match="point 1200"):
        psis_loo(log_lik)


@pytest.mark.parametrize("shape", [(400,), (10, 5), (2, 10, 100)])
def test_invalid_shape_is_rejected(shape):
    with pytest.raises(InputError, match=r"\(point, draw\)"):
        psis_loo(np.zeros(shape))


def test_overflowing_residuals_are_rejected():
    problem = solve_weighted_least_squares(np.ones((5, 1)), np.r_[1e20, np.zeros(4)], np.ones(5))
    with pytest.raises(FloatingPointError, match=r"up to 8e\+19σ"):
        compute_linear_loo(problem, np.zeros((100, 1)))


@pytest.mark.parametrize("length", [1000, 333])
def test_diagnostics_equal_arviz_defaults(length):
    rng = np.random.default_rng(0)
    draws = rng.normal(size=(3, 4, length))
    draws[0] = draws[0].repeat(3, axis=1)[:, :length]
    draws[1, 0] *= 1.5
    draws[2] = np.exp(draws[2].cumsum(axis=1) / 10)
    for parameter_draws in draws[:, None]:
        assert compute_ess_and_rhat(parameter_draws) == pytest.approx(
            (array_stats.ess(parameter_draws)[0], array_stats.rhat(parameter_draws)[0]), rel=1e-9
        )
