"""Exact leave-one-out densities, by refitting without one point.

The density is the ratio of the evidence with the point to the evidence without it. Unconstrained dimensions
are integrated in closed form, as are all dimensions if every constraint is distant. Otherwise a sequence of
tempered posteriors, in which a fraction of the point's log likelihood is removed, connects the two. Adjacent
ones are close enough for their draws to overlap, which gives the ratio of their evidences (bridge sampling).

Points that are close in time have nearly the same influence on the map. So each starts from the nearest
tempered posterior that was sampled for an earlier point, and often needs no new one. The Monte Carlo error of
a shared posterior accumulates in the model's total, so one that serves m points gets √m times the draws.
"""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logsumexp

from eclmap.inference.constraints import LinearConstraints
from eclmap.inference.linear import LEVERAGE_TOLERANCE, WhitenedProblem
from eclmap.inference.loo.psis import LooResult, psis_loo
from eclmap.inference.samplers.exact import sample_exact

MAX_REFITS = 25  # per model, in addition to its points of high leverage
# In a linear Gaussian model a point's true Pareto k is its leverage, which is exact, whereas the estimate
# has a scatter of 0.14 and is biased low. Above 0.5 the weights have infinite variance, and the rms error of
# elpd grows from 0.05 to 1.3 at a leverage of 0.98 (4,000 draws).
MAX_LEVERAGE = 0.5
# The distance between two posteriors is the standard deviation of the log weights from one to the other.
_MAX_REWEIGHTING_DISTANCE = 1.0
_STEP_DISTANCE = 1.8 * _MAX_REWEIGHTING_DISTANCE  # below twice that, since the next posterior may be wider
_REUSE_DISTANCE = 2 * _STEP_DISTANCE  # points closer than this are likely to use the same posteriors
_FINITE_VARIANCE_K = 0.5  # weights have a finite variance below this Pareto k
_MAX_BRIDGE_K = 0.3  # the largest true Pareto k of the weights on either side of a bridge
_MAX_POSTERIORS_PER_POINT = 48  # which bounds the cost
_NEGLIGIBLE_SLACK = 5.0  # σ; a constraint with this slack excludes 3e-7 of the probability


class BridgeLimitError(Exception):
    """A point needs more than _MAX_POSTERIORS_PER_POINT: the other points constrain it too weakly."""


@dataclass(frozen=True)
class TemperedPosterior:
    """Draws from the posterior in which a fraction of each refitted point's log likelihood is removed."""

    removed: np.ndarray  # (point,) the fractions, from 0 to 1, with a sum of at most 1
    log_lik: np.ndarray  # (point, draw)

    def compute_log_weights(self, removed: np.ndarray) -> np.ndarray:
        """Return the log importance weights (draw,) from this posterior to the one at `removed` (point,)."""
        return (self.removed - removed) @ self.log_lik

    def estimate_log_evidence_ratio(self, removed: np.ndarray) -> float:
        """Return log(evidence at `removed` / this posterior's evidence), the log of the mean weight."""
        log_weights = self.compute_log_weights(removed)
        return float(logsumexp(log_weights) - np.log(len(log_weights)))

    def compute_distance(self, removed: np.ndarray) -> float:
        """Return the standard deviation of `compute_log_weights(removed)`."""
        return self.compute_log_lik_std(self.removed - removed)

    def compute_log_lik_std(self, coefficients: np.ndarray) -> float:
        """Return the standard deviation of `coefficients @ log_lik`, for `coefficients` (point,)."""
        return float(np.sqrt(abs(coefficients @ self._covariance @ coefficients)))

    @cached_property
    def _covariance(self) -> np.ndarray:
        return np.atleast_2d(np.cov(self.log_lik))


class BridgeSampler:
    """The tempered posteriors of one model, in the dimensions of its `constraints`.

    At z, the refitted points' residuals in σ are `residuals` (point,) − `jacobian` (point, dimension) @ z.
    The argument `z` (draw, dimension) holds draws from the full posterior, which includes every point.
    """

    def __init__(
        self,
        residuals: np.ndarray,
        jacobian: np.ndarray,
        constraints: LinearConstraints,
        z: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        self._residuals = residuals
        self._jacobian = jacobian
        self._constraints = constraints
        self._rng = rng
        self._full_posterior = self._build_posterior(np.zeros(len(residuals)), z)
        self._remaining_posterior_count = _MAX_POSTERIORS_PER_POINT
        self._starting_points: list[tuple[TemperedPosterior, float]] = []  # each with its log evidence ratio

    def has_nearby_constraint(self, removed: np.ndarray) -> bool:
        """Return whether a constraint is near the full posterior or the one at `removed` (point,)."""
        tempered = self._constraints.change_coordinates(*self._compute_unconstrained_posterior(removed))
        return any((item.offsets <= _NEGLIGIBLE_SLACK).any() for item in (self._constraints, tempered))

    def estimate_log_evidence_ratio(self, removed: np.ndarray) -> float:
        """Return log(evidence at `removed` (point,) / evidence of all data), or raise BridgeLimitError."""
        self._remaining_posterior_count = _MAX_POSTERIORS_PER_POINT
        point_count = len(removed)
        if not self._starting_points:
            first = (
                self._sample_posterior(0 * removed, point_count) if point_count > 1 else self._full_posterior
            )
            self._starting_points.append((first, 0.0))
        reuse_count = sum(
            self._full_posterior.compute_log_lik_std(other - removed) < _REUSE_DISTANCE
            for other in np.eye(point_count)
        )
        current, log_ratio = min(self._starting_points, key=lambda pair: pair[0].compute_distance(removed))
        while (current.removed != removed).any():
            distance = current.compute_distance(removed)
            if (
                distance <= _MAX_REWEIGHTING_DISTANCE
                and self._compute_tail_index(current.removed, removed) < _FINITE_VARIANCE_K
            ):
                # There are no draws from the target, so only the weights' tail can reveal a poor overlap.
                last_step = psis_loo(-current.compute_log_weights(removed)[None])
                if last_step.pareto_k[0] < _FINITE_VARIANCE_K:
                    self._starting_points.append((current, log_ratio))
                    return log_ratio - float(last_step.elpd[0])
            remaining_fraction = 1 - _STEP_DISTANCE / max(distance, _STEP_DISTANCE)
            following = self._sample_posterior(
                removed + remaining_fraction * (current.removed - removed), reuse_count
            )
            log_ratio += self._estimate_bridge(current, following, reuse_count)
            current = following
        self._starting_points.append((current, log_ratio))
        return log_ratio

    def _compute_tail_index(self, start: np.ndarray, end: np.ndarray) -> float:
        """Return the exact Pareto k of the weights from the unconstrained posterior at `start` to `end`."""
        jacobian = self._jacobian @ self._compute_unconstrained_posterior(start)[1]
        return float(np.linalg.eigvalsh((jacobian.T * (end - start)) @ jacobian)[-1])

    def _estimate_bridge(self, start: TemperedPosterior, end: TemperedPosterior, reuse_count: int) -> float:
        """Return log(evidence of `end` / evidence of `start`), reweighting both to an intermediate one."""
        forward, back = start.compute_distance(end.removed), end.compute_distance(start.removed)
        # Choose the intermediate posterior at which both sets of log weights have the same variance, within
        # the limits that _MAX_BRIDGE_K sets. A tail index is proportional to the fraction of the distance.
        forward_limit, back_limit = (
            _MAX_BRIDGE_K / max(self._compute_tail_index(first.removed, second.removed), _MAX_BRIDGE_K)
            for first, second in ((start, end), (end, start))
        )
        fraction = np.clip(back / (forward + back), 1 - back_limit, forward_limit)
        distance = max(fraction * forward, (1 - fraction) * back)
        if forward_limit + back_limit < 1 or distance > _MAX_REWEIGHTING_DISTANCE:
            middle = self._sample_posterior((start.removed + end.removed) / 2, reuse_count)
            first_half = self._estimate_bridge(start, middle, reuse_count)
            return first_half + self._estimate_bridge(middle, end, reuse_count)
        intermediate = start.removed + fraction * (end.removed - start.removed)
        return start.estimate_log_evidence_ratio(intermediate) - end.estimate_log_evidence_ratio(intermediate)

    def _sample_posterior(self, removed: np.ndarray, reuse_count: int) -> TemperedPosterior:
        """Sample the posterior at `removed`, with enough draws for `reuse_count` points to share it."""
        if not self._remaining_posterior_count:
            raise BridgeLimitError
        self._remaining_posterior_count -= 1
        mean, cholesky = self._compute_unconstrained_posterior(removed)
        constraints = self._constraints.change_coordinates(mean, cholesky)
        draw_count = self._full_posterior.log_lik.shape[1] * round(reuse_count**0.5)
        y = sample_exact(constraints, constraints.find_mode(), len(mean), draw_count, 1, self._rng)
        return self._build_posterior(removed, mean + y.reshape(draw_count, -1) @ cholesky.T)

    def _build_posterior(self, removed: np.ndarray, z: np.ndarray) -> TemperedPosterior:
        return TemperedPosterior(removed, -0.5 * np.square(self._residuals[:, None] - self._jacobian @ z.T))

    def _compute_unconstrained_posterior(self, removed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean, and the covariance's Cholesky factor, at `removed` without constraints."""
        weighted = self._jacobian.T * removed
        covariance = np.linalg.inv(np.eye(len(weighted)) - weighted @ self._jacobian)
        return -covariance @ weighted @ self._residuals, np.linalg.cholesky(covariance)


def refit_unreliable_points(
    problem: WhitenedProblem,
    constraints: LinearConstraints,
    z: np.ndarray,
    loo: LooResult,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, int]:
    """Refit every point of high leverage, and the MAX_REFITS others with the largest Pareto k over the limit.

    `z` is (draw, parameter). Return a copy of `loo.elpd` (point,) with the refitted values, a mask (point,)
    of the refitted points, and the number of points that needed a refit and got none.
    """
    elpd = loo.elpd.copy()
    is_refitted = np.zeros(len(elpd), dtype=bool)
    # Leverages sum to at most the parameter count, so these points need no separate limit.
    has_high_leverage = problem.leverage > MAX_LEVERAGE
    high_k_rows = np.flatnonzero((loo.pareto_k > loo.k_limit) & ~has_high_leverage)
    required_count = int(has_high_leverage.sum()) + len(high_k_rows)
    worst_rows = high_k_rows[np.argsort(-loo.pareto_k[high_k_rows])][:MAX_REFITS]
    rows = np.union1d(np.flatnonzero(has_high_leverage), worst_rows)
    rows = rows[1 - np.square(problem.compute_jacobian(rows)).sum(axis=1) >= LEVERAGE_TOLERANCE]
    if not len(rows):
        return elpd, is_refitted, required_count
    free, constrained = np.hsplit(problem.compute_jacobian(rows), [-len(constraints.interior_direction)])
    # Marginalizing the unconstrained dimensions only rescales each point's residual, by this factor.
    scale = 1 / np.sqrt(1 - np.square(free).sum(axis=1))
    sampler = BridgeSampler(
        problem.residual[rows] * scale, constrained * scale[:, None], constraints, z[:, free.shape[1] :], rng
    )
    log_norms = problem.log_norm[rows] - np.log(scale)
    unconstrained_elpd = problem.compute_unconstrained_loo()
    for row, log_norm, removed in zip(rows, log_norms, np.eye(len(rows)), strict=True):
        with suppress(BridgeLimitError):
            if sampler.has_nearby_constraint(removed):
                elpd[row] = log_norm - sampler.estimate_log_evidence_ratio(removed)
            else:
                elpd[row] = unconstrained_elpd[row]
            is_refitted[row] = True
    return elpd, is_refitted, required_count - int(is_refitted.sum())
