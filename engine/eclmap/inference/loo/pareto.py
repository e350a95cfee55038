"""The second half of PSIS (Vehtari et al. 2024): smooth each point's largest weights, and compute its elpd.

Weights are in units of the point's largest. The M largest of its S draws are the tail, the next is the
cutoff u, and the tail's excesses e over u are fitted by a generalized Pareto distribution of shape k and
scale σ. Following Zhang & Stephens (2009), for each slope b = −k/σ on a fixed grid,

    k(b) = mean of log(1 − b e)        log likelihood = M [log(−b/k) − k − 1]

and the grid's mean b, weighted by the likelihood, gives k and σ. The tail's weights w are then replaced, in
order, by the fitted quantiles at p = (i + ½)/M:

    w̃ = min(u + σ [(1 − p)^(−k) − 1] / k, 1)

The score is elpd = log(Σ w̃ L / Σ w̃), with L the point's likelihood. Since w is proportional to 1/L, and w̃ =
w outside the tail, this needs no second pass over the draws:

    elpd = log[(S − M + Σ_tail w̃/w) / (Σ_rest w + Σ_tail w̃)] − the largest log weight

Logarithms dominate the fit's cost. A sum of logs is the log of a product, so factors are multiplied for as
long as the product cannot overflow, and one log is taken of each such product. Only the rounding differs.
"""

import numpy as np

from eclmap.inference.jit import jit_inline, jit_kernel
from eclmap.inference.loo.tails import CAP, CAPPED_SUM
from eclmap.inference.vector_math import exp, log, maximum

_CONSTANT_TAIL_TOLERANCE = 1e-12  # a smaller range of log weights is rounding error
_MAX_LOG = 600.0  # safely below the log of the largest double, 709
_MIN_LOG_FACTOR = 1e-3  # a lower bound on a factor's |log|, which is used as a divisor
_LOG_ZERO = -1e300  # replaces −inf, which functions compiled with `assume_finite` must not see
_GRID_PRIOR = 3  # Zhang & Stephens scale their grid by this multiple of the first quartile
_PRIOR_K = 0.5  # PSIS shrinks k toward this value ...
_PRIOR_COUNT = 10  # ... with the weight of this many draws
_SERIES_THRESHOLD = 1e-4  # below this, exp x − 1 loses more to rounding than a three-term series truncates
_TIE_RELATIVE_TOLERANCE = 1e-14  # an excess below this fraction of the cutoff is rounding error
_TIE_ABSOLUTE_TOLERANCE = 1e-290  # an excess below this is underflow
_VECTOR_WIDTH = 16  # the doubles in one iteration of a vectorized loop; the grid is padded to a multiple


@jit_inline(assume_finite=True)
def _get_or_zero(values: np.ndarray, index: int) -> float:
    """Return `values[index]`, or 0 past the end. An excess of 0 gives a factor of 1."""
    return values[index] if index < len(values) else 0.0


@jit_inline(assume_finite=True)
def _compute_mean_log1p(slopes: np.ndarray, excess: np.ndarray, product: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` with the mean of log(1 − slope · `excess`) for each of the ascending `slopes`.

    `product` is a work array of the same length.
    """
    max_log = max(
        abs(log(1 - slopes[0] * excess[-1])), abs(log(1 - slopes[-1] * excess[-1])), _MIN_LOG_FACTOR
    )
    group_size = 4 if 4 * max_log < _MAX_LOG else 1
    stride = -(-len(excess) // group_size)
    groups_per_log = max(1, int(_MAX_LOG / group_size / max_log))
    for j in range(len(slopes)):
        out[j] = 0.0
        product[j] = 1.0
    for i in range(stride):
        # Expand up to four factors into a polynomial. They are `stride` apart, so at most one is near 0.
        a, b = excess[i], _get_or_zero(excess, i + stride)
        c, d = _get_or_zero(excess, i + 2 * stride), _get_or_zero(excess, i + 3 * stride)
        e1 = a + b + c + d
        e2 = a * b + c * d + (a + b) * (c + d)
        e3 = a * b * (c + d) + c * d * (a + b)
        e4 = a * b * c * d
        for j in range(len(slopes)):
            slope = slopes[j]
            product[j] *= 1 - slope * (e1 - slope * (e2 - slope * (e3 - slope * e4)))
        if i + 1 == stride or (groups_per_log < stride and (i + 1) % groups_per_log == 0):
            for j in range(len(slopes)):
                out[j] = out[j] + log(product[j]) / len(excess)
                product[j] = 1.0


@jit_inline(assume_finite=True)
def _fit_pareto(excess: np.ndarray, slope_grid: np.ndarray, work: np.ndarray) -> tuple[float, float]:
    """Return the generalized Pareto's k and σ for the ascending `excess` (Zhang & Stephens 2009)."""
    count = len(excess)
    slopes, product, profile = work[0], work[1], work[2]
    grid_scale = 1 / (_GRID_PRIOR * excess[int(count / 4 + 0.5) - 1])
    max_slope = 1 / excess[-1]
    # Repeat the grid's last slope to fill whole vectors.
    for j in range(len(slopes)):
        slopes[j] = slope_grid[min(j, len(slope_grid) - 1)] * grid_scale + max_slope
    _compute_mean_log1p(slopes, excess, product, profile)
    max_log_lik = _LOG_ZERO
    for j in range(len(slopes)):
        k = profile[j]
        profile[j] = count * (log(-slopes[j] / k) - k - 1) if slopes[j] * k < 0 else _LOG_ZERO
        max_log_lik = maximum(max_log_lik, profile[j])
    weight_sum = weighted_slope_sum = 0.0
    for j in range(len(slope_grid)):
        weight = exp(profile[j] - max_log_lik)
        weight_sum += weight
        weighted_slope_sum += weight * slopes[j]
    slopes[0] = weighted_slope_sum / weight_sum
    _compute_mean_log1p(slopes[:1], excess, product, profile)
    return (count * profile[0] + _PRIOR_COUNT * _PRIOR_K) / (count + _PRIOR_COUNT), -profile[0] / slopes[0]


@jit_inline(assume_finite=True)
def _sum_smoothed_weights(
    excess: np.ndarray, cutoff: float, k: float, sigma: float, hazard: np.ndarray
) -> tuple[float, float]:
    """Return Σ w̃ and Σ w̃/w over the tail, whose raw weights w are `excess + cutoff`."""
    weight_sum = ratio_sum = 0.0
    for i in range(len(excess)):
        x = min(k * hazard[i], _MAX_LOG)
        quantile = hazard[i] * (1 + x * (1 / 2 + x / 6)) if abs(x) < _SERIES_THRESHOLD else (exp(x) - 1) / k
        smoothed = min(cutoff + sigma * quantile, 1.0)
        weight_sum += smoothed
        ratio_sum += smoothed / (excess[i] + cutoff)
    return weight_sum, ratio_sum


@jit_inline(assume_finite=True)
def _convert_to_excess(values: np.ndarray, shift: float, threshold: float) -> float:
    """Replace each of `values` by max(exp(value − `shift`) − `threshold`, 0), and return their sum."""
    total = 0.0
    for i in range(len(values)):
        values[i] = max(exp(values[i] - shift) - threshold, 0.0)
        total += values[i]
    return total


@jit_kernel
def smooth_tails(
    candidates: np.ndarray,
    totals: np.ndarray,
    draw_count: int,
    hazard: np.ndarray,
    slope_grid: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill `out` (point, 2) with each point's elpd and Pareto k.

    `candidates` (point, capacity) and `totals` (point, 3) come from `gather_tails`. The rows of `candidates`
    must be sorted, and are overwritten. `hazard` (tail,) is −log(1 − p) at the tail's quantiles p, and
    `slope_grid` is the grid of b before it is scaled to a point's excesses.
    """
    tail_length = len(hazard)
    work = np.empty((3, (len(slope_grid) + _VECTOR_WIDTH - 1) // _VECTOR_WIDTH * _VECTOR_WIDTH))
    for i in range(len(candidates)):
        max_log_weight = candidates[i, -1]
        below_tail, excess = candidates[i, :-tail_length], candidates[i, -tail_length:]
        weight_cap = exp(totals[i, CAP] - max_log_weight)
        cutoff = exp(below_tail[-1] - max_log_weight)
        is_constant = max_log_weight - below_tail[-1] < _CONSTANT_TAIL_TOLERANCE
        tail_sum = _convert_to_excess(excess, max_log_weight, cutoff) + tail_length * cutoff
        # CAPPED_SUM is over all weights, each capped at `weight_cap`. Subtract the tail's terms, and restore
        # what the cap removed from the candidates below the tail.
        body_sum = totals[i, CAPPED_SUM] - min(tail_sum, tail_length * weight_cap)
        if weight_cap < cutoff:
            body_sum += _convert_to_excess(below_tail, max_log_weight, weight_cap)
        # Each branch stores its results last: LLVM otherwise reassociates elpd, which changes its last bit.
        quartile_index = int(tail_length / 4 + 0.5) - 1
        if (
            is_constant
            or excess[quartile_index] <= _TIE_RELATIVE_TOLERANCE * cutoff + _TIE_ABSOLUTE_TOLERANCE
        ):
            # A constant tail needs no smoothing. One that ties or a few draws dominate cannot be fitted.
            elpd = log(draw_count / (body_sum + tail_sum)) - max_log_weight
            out[i, 0], out[i, 1] = elpd, 0.0 if is_constant else np.inf
        else:
            k, sigma = _fit_pareto(excess, slope_grid, work)
            smoothed_sum, ratio_sum = _sum_smoothed_weights(excess, cutoff, k, sigma, hazard)
            elpd = log((draw_count - tail_length + ratio_sum) / (body_sum + smoothed_sum)) - max_log_weight
            out[i, 0], out[i, 1] = elpd, k
