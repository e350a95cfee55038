"""Linear least squares with Gaussian noise, by a QR factorization that makes the posterior a standard normal.

A visit's systematics affect only that visit's points. So each visit is factorized separately, and then the
small triangular factors together. Time and memory are linear in the point count, for any number of visits.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

MAX_CONDITION_NUMBER = 1e8  # beyond which half of a double's digits are lost
# A point whose leverage is within this of 1 determines a parameter that no other point constrains.
LEVERAGE_TOLERANCE = 1e-9


class DegenerateModelError(Exception):
    """The data do not determine a model's parameters uniquely."""


@dataclass(frozen=True)
class LinearEquations:
    """Equations `columns @ parameters[parameter_indices] = values`, each with unit Gaussian noise."""

    parameter_indices: np.ndarray  # (column,)
    columns: np.ndarray  # (row, column)
    values: np.ndarray  # (row,)


@dataclass(frozen=True)
class Segment:
    """Consecutive points whose model at z differs from the best fit by `q @ mixing @ z`, in σ."""

    rows: slice
    q: np.ndarray  # (row, direction), orthonormal columns
    mixing: np.ndarray  # (direction, parameter)

    @property
    def hat_directions(self) -> np.ndarray:
        """The matrix Q (row, direction) for which Q·Qᵀ is these rows' block of the hat matrix."""
        return self.q @ np.linalg.qr(self.mixing.T, mode="r").T


@dataclass(frozen=True)
class WhitenedProblem:
    """A solved linear problem, in coordinates z in which the unconstrained posterior is a standard normal.

    With parameters = `mean + transform @ z`, χ² is `chi2` + |z|². `mean` (parameter,) is the least-squares
    solution, and `transform @ transform.T` its covariance. `transform` is upper triangular, so the last k
    parameters depend only on the last k elements of z.
    """

    segments: tuple[Segment, ...]
    residual: np.ndarray  # (point,) at the unconstrained best fit, in σ
    log_norm: np.ndarray  # (point,) the log likelihood of a residual of 0
    mean: np.ndarray
    transform: np.ndarray
    chi2: float

    def compute_residuals(self, z: np.ndarray) -> np.ndarray:
        """Return the residuals (…, point), in σ, at `z` (…, parameter)."""
        model_changes = [z @ segment.mixing.T @ segment.q.T for segment in self.segments]
        return self.residual - np.concatenate(model_changes, -1)

    def compute_jacobian(self, rows: np.ndarray) -> np.ndarray:
        """Return ∂model/∂z (row, parameter), in σ, at the ascending point indices `rows`."""
        boundaries = np.searchsorted(rows, [segment.rows.start for segment in self.segments[1:]])
        return np.vstack(
            [
                segment.q[segment_rows - segment.rows.start] @ segment.mixing
                for segment, segment_rows in zip(self.segments, np.split(rows, boundaries), strict=True)
            ]
        )

    @property
    def leverage(self) -> np.ndarray:
        """The diagonal (point,) of the hat matrix, from 0 to 1."""
        return np.concatenate(
            [
                np.einsum("ij,ij->i", segment.q @ (segment.mixing @ segment.mixing.T), segment.q)
                for segment in self.segments
            ]
        )

    def compute_unconstrained_loo(self) -> np.ndarray:
        """Return the exact log density (point,) of each point given all the others, without constraints."""
        residual_variance = np.maximum(1 - self.leverage, LEVERAGE_TOLERANCE)
        return self.log_norm + 0.5 * np.log(residual_variance) - 0.5 * self.residual**2 / residual_variance


@lru_cache(maxsize=4)
def draw_unconstrained_normals(seed: int, draw_count: int, dimension_count: int) -> np.ndarray:
    """Return centered standard normals (draw, dimension), for the dimensions of z that have no constraint.

    A store keeps only `seed`. That is safe with RandomState, whose stream NumPy guarantees not to change.
    """
    normals = np.random.RandomState(seed).standard_normal((dimension_count, draw_count)).T
    # A nonzero sample mean would dominate the Monte Carlo error of a poor model's elpd over a region.
    return normals - normals.mean(axis=0)


def compute_standard_error(pointwise: np.ndarray) -> float:
    """Return the standard error of the sum of the scores `pointwise` (point,): √(n × their variance)."""
    return float(np.sqrt(len(pointwise) * pointwise.var(ddof=1)))


def solve_least_squares(
    data: Iterable[LinearEquations],
    priors: Iterable[LinearEquations],
    parameter_count: int,
    log_norm: np.ndarray,
) -> WhitenedProblem:
    """Fit `parameter_count` parameters to the whitened `data`, which has one item for each segment.

    `priors` contribute to χ² but are not scored as points. `log_norm` (point,) is the log likelihood of a
    residual of 0. Raise DegenerateModelError if the solution is not unique.
    """
    factors = []
    reduced = []
    for equations in data:
        q, r = np.linalg.qr(equations.columns)
        reduced.append(LinearEquations(equations.parameter_indices, r, q.T @ equations.values))
        factors.append((np.ascontiguousarray(q), equations.values))
    priors = list(priors)
    if len(log_norm) + sum(len(prior.values) for prior in priors) < parameter_count + 2:
        raise DegenerateModelError(f"{len(log_norm)} points are too few for {parameter_count} parameters.")
    reduced += priors
    stacked = np.vstack([item.columns @ np.eye(parameter_count)[item.parameter_indices] for item in reduced])
    target = np.concatenate([item.values for item in reduced])
    mixing, r = np.linalg.qr(stacked)
    norms = np.linalg.norm(r, axis=0)
    condition_number = np.linalg.cond(r / norms) if norms.all() and len(r) == parameter_count else np.inf
    if not condition_number <= MAX_CONDITION_NUMBER:
        raise DegenerateModelError(
            f"The model's columns are linearly dependent (condition number {condition_number:.0e}). "
            "Use fewer components or simpler systematics."
        )
    solution = mixing.T @ target
    transform = np.triu(np.linalg.inv(r))
    segments = []
    residuals = []
    first_direction = first_row = 0
    for q, values in factors:
        segment_mixing = mixing[first_direction : first_direction + q.shape[1]]
        segments.append(Segment(slice(first_row, first_row + len(q)), q, segment_mixing))
        residuals.append(values - q @ (segment_mixing @ solution))
        first_direction += q.shape[1]
        first_row += len(q)
    residual = np.concatenate(residuals)
    prior_residual = (target - mixing @ solution)[first_direction:]
    chi2 = float(residual @ residual + prior_residual @ prior_residual)
    return WhitenedProblem(tuple(segments), residual, log_norm, transform @ solution, transform, chi2)
