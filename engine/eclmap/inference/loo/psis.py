"""Leave-one-out scores by Pareto-smoothed importance sampling (PSIS)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from eclmap.errors import InputError
from eclmap.inference.linear import Segment, WhitenedProblem
from eclmap.inference.loo.pareto import smooth_tails
from eclmap.inference.loo.tails import LPPD, gather_tails

MIN_DRAWS = 30  # which gives a tail of six draws
_BLOCK_SIZE = 1024  # points per kernel call, which bounds the memory for their tails
_MAX_RESIDUAL = 1e15  # in σ; the square of a much larger one overflows single precision


@dataclass(frozen=True)
class LooResult:
    """Leave-one-out scores, each (point,). Where `pareto_k` exceeds `k_limit`, `elpd` is not reliable."""

    elpd: np.ndarray
    pareto_k: np.ndarray
    lppd: np.ndarray  # the log predictive density with the point included in the fit
    k_limit: float


def psis_loo(log_lik: ArrayLike, r_eff: float = 1.0) -> LooResult:
    """Compute PSIS-LOO from `log_lik` (point, draw). `r_eff` is the draws' ESS divided by their count."""
    rows = np.require(log_lik, dtype=float, requirements=["C", "W"])
    if rows.ndim != 2 or rows.shape[1] < MIN_DRAWS:
        raise InputError(
            f"log_lik must be shaped (point, draw), with {MIN_DRAWS} or more draws: {rows.shape}."
        )
    if np.size(r_eff) != 1 or not 0 < r_eff < np.inf:
        raise InputError(f"r_eff = {r_eff} must be one positive number.")
    r_eff = np.asarray(r_eff).item()
    empty = np.empty((len(rows), 0))

    def gather_block(block: slice, *arguments: Any) -> None:
        unused = np.empty(0)
        gather_tails(unused, empty[block], rows[block], empty.astype(np.float32), empty, unused, *arguments)

    return _compute_scores(gather_block, np.zeros(len(rows)), rows.shape[1], r_eff)


def compute_linear_loo(problem: WhitenedProblem, z: np.ndarray) -> LooResult:
    """Compute PSIS-LOO of `problem` from the draws `z` (draw, parameter), with no (point, draw) matrix."""
    residual_bound = np.abs(z).max() + np.abs(problem.residual).max()
    if not residual_bound < _MAX_RESIDUAL:
        raise FloatingPointError(
            f"residuals of up to {residual_bound:.0e}σ overflow the likelihood. "
            "Check the data for an extreme flux or a near-zero flux_err."
        )
    results = [_compute_segment_loo(problem, segment, z @ segment.mixing.T) for segment in problem.segments]
    elpd, pareto_k, lppd = np.hstack([[result.elpd, result.pareto_k, result.lppd] for result in results])
    return LooResult(elpd, pareto_k, lppd, results[0].k_limit)


def _compute_segment_loo(problem: WhitenedProblem, segment: Segment, z: np.ndarray) -> LooResult:
    """Score the points of `segment`, from the draws `z` (draw, direction) along the columns of its `q`."""
    center = z.mean(axis=0)
    residual = problem.residual[segment.rows] - segment.q @ center
    padding = ((0, 0), (0, -z.shape[1] % 4))  # the kernel processes four directions at a time
    q = np.pad(segment.q, padding)
    by_draw = np.pad(z - center, padding)
    rows = np.ascontiguousarray(by_draw.T)
    rows_f32 = rows.astype(np.float32)
    means = 0.5 * np.einsum("ij,ij->i", q @ (rows @ by_draw / len(z)), q)

    def gather_block(block: slice, *arguments: Any) -> None:
        gather_tails(residual[block], q[block], rows, rows_f32, by_draw, means[block], *arguments)

    return _compute_scores(gather_block, problem.log_norm[segment.rows] - 0.5 * residual**2, len(z), 1.0)


def _compute_scores(
    gather_block: Callable[..., None], log_lik_offset: np.ndarray, draw_count: int, r_eff: float
) -> LooResult:
    """Run both halves of PSIS on each block of points.

    `gather_block(block, tail_length, candidates, totals)` calls `gather_tails`. A point's log likelihood is
    its `log_lik_offset` (point,) minus its log weight.
    """
    point_count = len(log_lik_offset)
    tail_length = max(
        6, int(3 * np.sqrt(draw_count / r_eff)) if draw_count * r_eff > 225 else draw_count // 5
    )
    hazard = -np.log1p(-(np.arange(tail_length) + 0.5) / tail_length)
    grid_size = 30 + int(np.sqrt(tail_length))
    slope_grid = 1 - np.sqrt(grid_size / (np.arange(grid_size) + 0.5))
    totals = np.empty((point_count, 3))
    scores = np.empty((point_count, 2))
    # With a capacity a third larger than the tail, the first estimate of the threshold nearly always works.
    buffer = np.empty((_BLOCK_SIZE, tail_length + tail_length // 3 + 4))
    for start in range(0, point_count, _BLOCK_SIZE):
        block = slice(start, start + _BLOCK_SIZE)
        candidates = buffer[: len(totals[block])]
        gather_block(block, tail_length, candidates, totals[block])
        if len(invalid := np.flatnonzero(np.isnan(totals[block, LPPD]))):
            raise InputError(
                f"log_lik is not finite at point {start + invalid[0]}. Leave that point or those draws out."
            )
        candidates.sort(axis=1)
        smooth_tails(candidates, totals[block], draw_count, hazard, slope_grid, scores[block])
    k_limit = min(1 - 1 / np.log10(draw_count), 0.7)
    return LooResult(
        scores[:, 0] + log_lik_offset, scores[:, 1].copy(), totals[:, LPPD] + log_lik_offset, k_limit
    )
