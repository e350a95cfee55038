"""The per-visit factorization equals dense least squares on the full matrix."""

from types import SimpleNamespace

import numpy as np
import pytest

from eclmap.inference.linear import DegenerateModelError, LinearEquations, solve_least_squares
from eclmap.inference.loo.psis import compute_linear_loo
from tests.inference.test_psis import assert_equals_arviz

PARAMETER_COUNT = 9
# (row count, parameter indices). All visits share the last four parameters. One has fewer rows than columns.
VISITS = [(40, [0, 1, 5, 6, 7, 8]), (3, [2, 5, 6, 7, 8]), (150, [4, 3, 5, 6, 7, 8])]
PRIORS = [(2, [5, 6]), (1, [2])]


@pytest.fixture(scope="module", params=range(3))
def case(request):
    rng = np.random.default_rng(request.param)
    equations = [
        LinearEquations(
            np.array(indices), rng.normal(size=(row_count, len(indices))), rng.normal(size=row_count)
        )
        for row_count, indices in VISITS + PRIORS
    ]
    point_count = sum(row_count for row_count, _ in VISITS)
    blocks = [np.zeros((len(item.values), PARAMETER_COUNT)) for item in equations]
    for block, item in zip(blocks, equations, strict=True):
        block[:, item.parameter_indices] = item.columns
    matrix = np.vstack(blocks)
    values = np.concatenate([item.values for item in equations])
    log_norm = rng.normal(size=point_count)
    return SimpleNamespace(
        problem=solve_least_squares(
            equations[: len(VISITS)], equations[len(VISITS) :], PARAMETER_COUNT, log_norm
        ),
        matrix=matrix,
        values=values,
        point_count=point_count,
        log_norm=log_norm,
        z=rng.normal(size=(2000, PARAMETER_COUNT)),
    )


def solve_dense(matrix, values):
    """Return the least-squares solution and its covariance."""
    return np.linalg.lstsq(matrix, values)[0], np.linalg.inv(matrix.T @ matrix)


def compute_dense_residuals(case):
    return case.values - (case.problem.mean + case.z @ case.problem.transform.T) @ case.matrix.T


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-10)


def test_mean_covariance_and_chi2(case):
    problem = case.problem
    mean, covariance = solve_dense(case.matrix, case.values)
    residual = case.values - case.matrix @ mean
    assert_close(problem.mean, mean)
    assert_close(problem.transform @ problem.transform.T, covariance)
    assert_close(problem.residual, residual[: case.point_count])
    assert_close(problem.chi2, residual @ residual)
    assert not np.tril(problem.transform, -1).any()


def test_residuals_and_chi2_at_arbitrary_z(case):
    residuals = compute_dense_residuals(case)
    assert_close(case.problem.compute_residuals(case.z), residuals[:, : case.point_count])
    assert_close(case.problem.chi2 + np.sum(case.z**2, axis=1), np.sum(residuals**2, axis=1))


def test_leverage_is_the_diagonal_of_the_hat_matrix(case):
    assert_close(
        case.problem.leverage, np.diag(case.matrix @ np.linalg.pinv(case.matrix))[: case.point_count]
    )


def test_unconstrained_loo_equals_a_refit_without_each_point(case):
    expected = []
    for point, row in enumerate(case.matrix[: case.point_count]):
        mean, covariance = solve_dense(np.delete(case.matrix, point, 0), np.delete(case.values, point))
        variance = 1 + row @ covariance @ row
        expected.append(-0.5 * np.log(variance) - 0.5 * (case.values[point] - row @ mean) ** 2 / variance)
    assert_close(case.problem.compute_unconstrained_loo(), case.log_norm + expected)


@pytest.mark.parametrize("rows", [[0, 39, 40, 42, 43, 192], [41], [5, 100]])
def test_jacobian_for_rows_of_any_visit(case, rows):
    assert_close(case.problem.compute_jacobian(np.array(rows)), case.matrix[rows] @ case.problem.transform)


def test_psis_equals_arviz_on_the_full_matrix(case):
    log_lik = case.log_norm - 0.5 * compute_dense_residuals(case)[:, : case.point_count] ** 2
    assert_equals_arviz(compute_linear_loo(case.problem, case.z), log_lik.T)


def test_identical_columns_are_degenerate_without_a_prior():
    data = LinearEquations(np.arange(2), np.ones((10, 2)), np.full(10, 3.0))
    with pytest.raises(DegenerateModelError):
        solve_least_squares([data], [], 2, np.zeros(10))
    assert_close(
        solve_least_squares(
            [data], [LinearEquations(np.array([1]), np.eye(1), np.ones(1))], 2, np.zeros(10)
        ).mean,
        [2, 1],
    )
