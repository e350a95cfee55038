"""Leave-one-out refits of a straight line, against the closed form and against quadrature."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp

from eclmap.inference.constraints import build_positivity_constraints
from eclmap.inference.loo.psis import compute_linear_loo
from eclmap.inference.loo.refit import MAX_REFITS, refit_unreliable_points
from eclmap.inference.samplers.exact import sample_exact
from tests.support import solve_weighted_least_squares

UNCONSTRAINED = np.empty((0, 1))
POSITIVE_ENDPOINTS = np.array([[1.0, 1.0], [1.0, -1.0]])  # the line a + b x is positive at x = ±1


def simulate_line(outlier=0.0, last_x=1.0, point_count=30):
    """Return columns and data of a line with unit noise. Its last point, at `last_x`, is off by `outlier`."""
    x = np.r_[np.linspace(-1, 1, point_count - 1), last_x]
    y = 0.3 + 0.5 * x + np.random.default_rng(4).normal(size=point_count)
    y[-1] += outlier
    return np.column_stack([np.ones(point_count), x]), y


def simulate_high_leverage_line(leverage, seed):
    """Return columns and data of a line with unit noise, whose last point has this `leverage`."""
    x = np.linspace(-1, 1, 29)
    last_x = np.sqrt((leverage / (1 - leverage) - 1 / len(x)) * (x @ x))
    columns = np.column_stack([np.ones(30), np.append(x, last_x)])
    return columns, columns @ [0.3, 0.1] + np.random.default_rng(seed).normal(size=30)


def sample_problem(columns, y, intensity, rng):
    """Return the linear problem, its positivity constraints for `intensity`, and 4,000 draws of z."""
    problem = solve_weighted_least_squares(columns, y, np.ones(len(y)))
    constraints = build_positivity_constraints(problem, intensity)
    z = sample_exact(constraints, constraints.find_mode(), columns.shape[1], 4000, 1, rng)
    return problem, constraints, z.reshape(4000, -1)


def score_with_refits(columns, y, intensity, seed=0):
    """Return each point's elpd, and a mask of the refitted points."""
    rng = np.random.default_rng(seed)
    problem, constraints, z = sample_problem(columns, y, intensity, rng)
    return refit_unreliable_points(problem, constraints, z, compute_linear_loo(problem, z), rng)[:2]


def score_with_underestimated_k(columns, y, intensity, seed=0):
    """Refit as if no Pareto k had exceeded its limit, which happens to 9% of points of leverage 0.98."""
    problem, constraints, z = sample_problem(columns, y, intensity, np.random.default_rng(0))
    loo = compute_linear_loo(problem, z)
    loo = replace(loo, pareto_k=np.minimum(loo.pareto_k, 0.69))
    return refit_unreliable_points(problem, constraints, z, loo, np.random.default_rng(seed))


def compute_closed_form_elpd(columns, y, row):
    """Return the log density of `y[row]` under an unconstrained fit of the other points."""
    others = np.delete(np.arange(len(y)), row)
    covariance = np.linalg.inv(columns[others].T @ columns[others])
    mean = columns[row] @ covariance @ columns[others].T @ y[others]
    return stats.norm.logpdf(y[row], mean, np.sqrt(1 + columns[row] @ covariance @ columns[row]))


def compute_grid_residuals(columns, y, step, size):
    """Return residuals (point, node) on a `size`² midpoint grid of the line's positive values at x = ±1."""
    values = (np.arange(size) + 0.5) * step
    right, left = (axis.ravel() for axis in np.meshgrid(values, values))
    return y[:, None] - columns @ [(right + left) / 2, (right - left) / 2]


def compute_quadrature_elpd(columns, y, rows):
    """Return the log density of each of `rows` given the other points, under POSITIVE_ENDPOINTS."""
    log_lik = -0.5 * compute_grid_residuals(columns, y, 0.008, 700) ** 2
    total = log_lik.sum(axis=0)
    without_row = np.array(
        [np.log(np.exp(x - x.max()).sum()) + x.max() for x in (total - log_lik[r] for r in rows)]
    )
    return logsumexp(total) - without_row - 0.5 * np.log(2 * np.pi)


def test_unconstrained_elpd_equals_the_closed_form_at_a_high_leverage_outlier():
    columns, y = simulate_line(outlier=15, last_x=4)
    elpd, is_refitted = score_with_refits(columns, y, UNCONSTRAINED)
    expected = [compute_closed_form_elpd(columns, y, row) for row in range(len(y))]
    assert is_refitted[-1]
    np.testing.assert_allclose(elpd, expected, atol=0.1)
    problem = solve_weighted_least_squares(columns, y, np.ones(len(y)))
    np.testing.assert_allclose(problem.compute_unconstrained_loo(), expected, atol=1e-10)


@pytest.mark.parametrize(("outlier", "last_x"), [(0, 1), (-14, 4), (9, 6)])
def test_constrained_elpd_equals_quadrature(outlier, last_x):
    columns, y = simulate_line(outlier, last_x)
    elpd, is_refitted = score_with_refits(columns, y, POSITIVE_ENDPOINTS)
    assert is_refitted[-1] == bool(outlier)
    np.testing.assert_allclose(elpd, compute_quadrature_elpd(columns, y, range(len(y))), atol=0.15)


def test_outliers_that_share_tempered_posteriors_equal_quadrature_with_an_unconstrained_parameter():
    columns, y = simulate_line(point_count=60)
    outliers = [0, 1, 2, 3, 30, 31, 57, 58, 59]
    y[outliers] += [-30, -29, -31, 28, 40, -40, 25, 26, 24]
    free_column = np.cos(3 * columns[:, 1])
    elpd, is_refitted = score_with_refits(np.column_stack([free_column, columns]), y, POSITIVE_ENDPOINTS)
    residuals = compute_grid_residuals(columns, y, 0.02, 400)
    squared_residuals = residuals**2

    def compute_log_evidence(is_included):
        """Integrate the coefficient of `free_column` in closed form, and the line's over the grid."""
        column = free_column * is_included
        chi2 = is_included @ squared_residuals - (column @ residuals) ** 2 / (column @ column)
        return (
            logsumexp(-0.5 * chi2)
            - 0.5 * np.log(column @ column)
            - 0.5 * is_included.sum() * np.log(2 * np.pi)
        )

    assert is_refitted[outliers].all()
    without_outlier = [compute_log_evidence(1 - row) for row in np.eye(60)[outliers]]
    expected = compute_log_evidence(np.ones(60)) - np.array(without_outlier)
    np.testing.assert_allclose(elpd[outliers], expected, rtol=0, atol=0.15)


@pytest.mark.parametrize("leverage", [0.45, 0.6, 0.9, 0.98])
def test_high_leverage_elpd_equals_the_closed_form_for_every_seed(leverage):
    errors = []
    for seed in range(60):
        columns, y = simulate_high_leverage_line(leverage, seed)
        elpd, _ = score_with_refits(columns, y, UNCONSTRAINED, [seed, 1])
        errors.append(elpd[-1] - compute_closed_form_elpd(columns, y, 29))
    assert np.sqrt(np.mean(np.square(errors))) < (0.06 if leverage < 0.5 else 1e-9)


@pytest.mark.parametrize("seed", range(4))
def test_constrained_high_leverage_elpd_equals_quadrature(seed):
    columns, y = simulate_high_leverage_line(0.98, seed)
    elpd, is_refitted, unrefitted_count = score_with_underestimated_k(columns, y, POSITIVE_ENDPOINTS, seed)
    assert is_refitted[-1]
    assert unrefitted_count == 0
    assert elpd[-1] == pytest.approx(compute_quadrature_elpd(columns, y, [29])[0], abs=0.1)


def test_every_high_leverage_point_is_refitted_or_counted():
    # Each parameter has two points, of leverage 0.8 and 0.2. The last has one, which no refit can predict.
    columns = np.kron(np.eye(MAX_REFITS + 4), [[2.0], [1.0]])[:-1]
    y = np.zeros(len(columns))
    _, is_refitted, unrefitted_count = score_with_underestimated_k(columns, y, UNCONSTRAINED)
    assert is_refitted[::2].sum() == is_refitted.sum() == MAX_REFITS + 3
    assert unrefitted_count == 1


def test_refit_count_is_limited_to_max_refits():
    columns, y = simulate_line(point_count=60)
    assert score_with_refits(columns, 300 * y, UNCONSTRAINED)[1].sum() == MAX_REFITS


def test_point_of_leverage_one_is_not_refitted():
    columns, y = simulate_line()
    columns[:, 1] = np.eye(30)[-1]
    assert not score_with_refits(columns, y, UNCONSTRAINED)[1][-1]
