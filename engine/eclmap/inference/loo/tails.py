"""The first half of PSIS: one pass over each point's draws, to sum its weights and find the largest.

Leaving a point out gives draw s the weight exp xₛ, where xₛ is minus the point's log likelihood. PSIS needs
only Σ exp x, Σ exp(−x) and the largest few x, the tail, which `pareto` then smooths. In a linear model, with
r the point's residual at the mean draw and q·zₛ the draw's change to the model, both in σ,

    xₛ = ½ (r − q·zₛ)² − ½ r²

up to a constant. So x is computed on demand, and no (point, draw) matrix is allocated.

One point among many hardly changes the posterior, so nearly every point's x are close to 0. Over S draws,

    Σ exp(±x) = S ± Σ x + Σ (cosh x − 1) ± Σ (sinh x − x)

is an identity whose large terms, S and Σ x, are known in double precision without a pass. The other two are
of order x² and x³, so single precision, which is twice as fast, is sufficient for them. Single precision also
selects the tail's draws, whose values are then recomputed in double precision. The scores are accurate to
about 1e-9. A point whose x are not all close to 0 is computed in double precision throughout.

The tail is found without sorting, by adjusting a threshold until about the right number of draws exceed it.
"""

from typing import Any

import numpy as np

from eclmap.inference.jit import jit_inline, jit_kernel
from eclmap.inference.vector_math import count_trailing_zeros, exp, log, maximum

# The columns of `totals`, for a point's log weights x: CAPPED_SUM is Σ exp(min(x, CAP) − max x), and LPPD is
# the log of the mean of exp(−x).
CAPPED_SUM, CAP, LPPD = range(3)

# The single-precision path requires all centered log weights to be within this radius, in which the series'
# truncation error is below 1e-10 ...
_SERIES_RADIUS = 0.6
_MAX_SERIES_STD = 0.15  # ... and their standard deviation to be below this, which bounds the rounding error
# The Taylor coefficients of cosh x − 1 and of sinh x − x.
_COSH = tuple(np.float32(1 / factorial) for factorial in (2, 24, 720, 40320, 3628800))
_SINH = tuple(np.float32(1 / factorial) for factorial in (6, 120, 5040, 362880))
_CHUNK_SIZE = 1024  # terms per single-precision partial sum, which bounds the accumulated rounding error
_BATCH_SIZE = 4  # points whose model changes are computed in one pass over the draws
_EXTRA_CANDIDATES = 4  # values kept beyond the tail, since single precision may misorder those at its edge
# Both are far beyond any real log likelihood, and far below overflow.
_MAX_FLOAT32 = 1e30
_MAX_ABSOLUTE_SUM = 1e100

# These affect the speed of the search for the tail's threshold, but not the tail that it finds.
_INITIAL_THRESHOLD_SIGMAS = 1.6  # 5.5% of a normal lies above this, which suits the tail of 4,000 draws
_E_FOLDING_FRACTION = 0.2  # the count falls about e-fold over this fraction of (maximum − first estimate)
_MAX_EXTRAPOLATIONS = 6  # after which the search only bisects, which always converges
_MAX_ITERATIONS = 2200  # bisecting the whole range of doubles takes about 2,100


@jit_inline(assume_finite=True)
def _load_four(values: np.ndarray, start: int) -> tuple[Any, Any, Any, Any]:
    return values[start], values[start + 1], values[start + 2], values[start + 3]


@jit_inline(assume_finite=True)
def _add_dot(total: Any, a: tuple[Any, Any, Any, Any], b: tuple[Any, Any, Any, Any]) -> Any:
    return total + a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3]


@jit_inline(assume_finite=True)
def _compute_model_changes(q: np.ndarray, z: np.ndarray, out: np.ndarray) -> None:
    """Set `out = q @ z` for _BATCH_SIZE points. Loading `z` dominates the cost, so they share each load."""
    out0, out1, out2, out3 = _load_four(out, 0)
    for k in range(0, len(z), 4):
        q0, q1, q2, q3 = _load_four(q[0], k), _load_four(q[1], k), _load_four(q[2], k), _load_four(q[3], k)
        z0, z1, z2, z3 = _load_four(z, k)
        carry = np.float32(k > 0)  # 0 discards the previous batch's values
        for s in range(len(out0)):
            draw = z0[s], z1[s], z2[s], z3[s]
            # Paired, so that both loads precede both stores.
            out0[s], out1[s] = _add_dot(carry * out0[s], q0, draw), _add_dot(carry * out1[s], q1, draw)
            out2[s], out3[s] = _add_dot(carry * out2[s], q2, draw), _add_dot(carry * out3[s], q3, draw)


@jit_inline(assume_finite=True)
def _compute_log_weights(residual: float, q: np.ndarray, z: np.ndarray, out: np.ndarray) -> None:
    """Set `out = ½ (residual − q @ z)² − ½ residual²` in double precision, four rows of `z` at a time."""
    for k in range(0, len(q), 4):
        coefficients = _load_four(q, k)
        z0, z1, z2, z3 = _load_four(z, k)
        is_first = k == 0
        is_last = k + 4 == len(q)
        for s in range(len(out)):
            change = _add_dot(0.0 if is_first else out[s], coefficients, (z0[s], z1[s], z2[s], z3[s]))
            out[s] = change * (0.5 * change - residual) if is_last else change


@jit_inline(assume_finite=True)
def _compute_log_weight(residual: float, q: np.ndarray, by_draw: np.ndarray, draw_index: int) -> float:
    """Return the log weight of the draw `by_draw[draw_index]`, in double precision."""
    change = 0.0
    row = np.uint64(draw_index)  # numba omits the check for a negative index if the type is unsigned
    for k in range(len(q) // 4):
        j = np.uint64(4 * k)
        for step in (np.uint64(0), np.uint64(1), np.uint64(2), np.uint64(3)):
            change += q[j + step] * by_draw[row, j + step]
    return change * (0.5 * change - residual)


@jit_inline()
def _compute_finite_mean(values: np.ndarray) -> float:
    """Return the mean of `values`, or NaN if one is not finite or Σ |value| reaches _MAX_ABSOLUTE_SUM."""
    total = absolute_sum = 0.0
    for s in range(len(values)):
        total += values[s]
        absolute_sum += abs(values[s])
    return total / len(values) if absolute_sum < _MAX_ABSOLUTE_SUM else np.nan


@jit_inline(assume_finite=True)
def _find_min_max(values: np.ndarray) -> tuple[float, float]:
    negated_min = -values[0]
    max_value = values[0]
    for s in range(len(values)):
        negated_min = maximum(negated_min, -values[s])
        max_value = maximum(max_value, values[s])
    return -float(negated_min), float(max_value)


@jit_inline(assume_finite=True)
def _sum_hyperbolic_series(values: np.ndarray) -> tuple[float, float]:
    """Return Σ (cosh x − 1) and Σ (sinh x − x), for single-precision `values` x within _SERIES_RADIUS."""
    even_sum = odd_sum = 0.0
    for start in range(0, len(values), _CHUNK_SIZE):
        chunk = values[start : start + _CHUNK_SIZE]
        even = odd = np.float32(0)
        for s in range(len(chunk)):
            y = chunk[s] * chunk[s]
            even += y * (_COSH[0] + y * (_COSH[1] + y * (_COSH[2] + y * (_COSH[3] + y * _COSH[4]))))
            odd += chunk[s] * y * (_SINH[0] + y * (_SINH[1] + y * (_SINH[2] + y * _SINH[3])))
        even_sum += np.float64(even)
        odd_sum += np.float64(odd)
    return even_sum, odd_sum


@jit_inline(assume_finite=True)
def _flag_above(values: np.ndarray, threshold: np.ndarray, flags: np.ndarray) -> int:
    """Set `flags = values > threshold[0]`, and return their count. `threshold` has the dtype of `values`."""
    limit = threshold[0]
    count = np.int32(0)
    for s in range(len(values)):
        flags[s] = values[s] > limit
        count = np.int32(count + np.int32(values[s] > limit))
    return int(count)


@jit_inline(assume_finite=True)
def _flag_largest(
    values: np.ndarray,
    min_count: int,
    max_count: int,
    low: float,
    high: float,
    estimate: float,
    threshold: np.ndarray,
    flags: np.ndarray,
) -> None:
    """Set `flags` for the `min_count` to `max_count` largest `values`, which lie between `low` and `high`.

    The search for `threshold[0]` starts at `estimate`. If ties exclude such a count, it ends at the tie.
    """
    e_folding_scale = _E_FOLDING_FRACTION * (high - estimate)
    for iteration in range(_MAX_ITERATIONS):
        use_estimate = iteration < _MAX_EXTRAPOLATIONS and low < estimate < high
        threshold[0] = estimate if use_estimate else 0.5 * (low + high)
        estimate = threshold[0]
        count = _flag_above(values, threshold, flags)
        if min_count <= count <= max_count:
            return
        if not low < estimate < high:
            break
        low, high = (low, estimate) if count < min_count else (estimate, high)
        estimate += e_folding_scale * log(2 * (count + 1) / (min_count + max_count))
    threshold[0] = low
    if _flag_above(values, threshold, flags) > max_count:
        threshold[0] = high
        _flag_above(values, threshold, flags)


@jit_inline(assume_finite=True)
def _list_flagged(flag_words: np.ndarray, out: np.ndarray) -> int:
    """Write the indices of the bytes of `flag_words` (uint64) that are 1 to `out`, and return their count.

    Each 64 bytes are packed into the bits of one word, so the inner loop visits only the set flags.
    """
    count = 0
    for group in range(len(flag_words) // 8):
        bits = np.uint64(0)
        for word in range(8):
            bits |= flag_words[8 * group + word] << np.uint64(word)
        while bits:
            byte_index, word_index = divmod(np.int64(count_trailing_zeros(bits)), 8)
            out[np.uint64(count)] = 64 * group + 8 * word_index + byte_index
            bits &= bits - np.uint64(1)
            count += 1
    return count


@jit_inline(assume_finite=True)
def _sum_exp(values: np.ndarray, sign: float, shift: float, cap: float) -> float:
    """Return Σ exp(min(`sign` · value, `cap`) − `shift`) over `values`."""
    total = 0.0
    for s in range(len(values)):
        total += exp(min(sign * values[s], cap) - shift)
    return total


@jit_kernel
def gather_tails(
    residual: np.ndarray,
    q: np.ndarray,
    rows: np.ndarray,
    rows_f32: np.ndarray,
    by_draw: np.ndarray,
    means: np.ndarray,
    tail_length: int,
    candidates: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Write more than `tail_length` of each point's largest log weights to `candidates`, and fill `totals`.

    `candidates` is (point, capacity), unsorted and padded with smaller values. `totals` is (point, 3).

    For a linear model, `residual` is (point,), `q` is (point, direction) and `rows` is (direction, draw),
    with a multiple of 4 directions. `means` (point,) holds the mean of each point's log weights.
    `rows_f32` is `rows` in single precision, and `by_draw` is the transpose of `rows`.

    For any other model `q` has no columns, and `rows` (point, draw) holds the log likelihoods. A point with
    a non-finite log likelihood gets an LPPD of NaN.
    """
    draw_count = rows.shape[1]
    capacity = candidates.shape[1]
    is_linear = q.shape[1] > 0
    x = np.empty(draw_count)
    x_f32 = np.empty(draw_count, np.float32)
    model_changes = np.zeros((_BATCH_SIZE, draw_count), np.float32)
    q_f32 = np.zeros((_BATCH_SIZE, q.shape[1]), np.float32)
    threshold = np.empty(1)
    threshold_f32 = np.empty(1, np.float32)
    flag_words = np.zeros((draw_count + 63) // 64 * 8, np.uint64)
    indices = np.empty(capacity, np.uint32)
    flags = flag_words.view(np.uint8)
    for i in range(len(candidates)):
        point_q = q[i]
        log_lik = rows[0 if is_linear else i]
        point_candidates = candidates[i]
        # `x_f32` holds x − `center`, whose mean is `mean`.
        center, mean = (0.0, means[i]) if is_linear else (-_compute_finite_mean(log_lik), 0.0)
        if np.isnan(center):
            totals[i, LPPD] = np.nan
            continue
        if is_linear:
            if i % _BATCH_SIZE == 0:
                for j in range(min(_BATCH_SIZE, len(candidates) - i)):
                    for k in range(len(point_q)):
                        q_f32[j, k] = q[i + j, k]
                _compute_model_changes(q_f32, rows_f32, model_changes)
            change = model_changes[i % _BATCH_SIZE]
            residual_f32 = np.float32(residual[i])
            for s in range(draw_count):
                x_f32[s] = change[s] * (np.float32(0.5) * change[s] - residual_f32)
        else:
            for s in range(draw_count):
                x_f32[s] = min(max(-log_lik[s] - center, -_MAX_FLOAT32), _MAX_FLOAT32)
        min_x, max_x = _find_min_max(x_f32)
        even, odd = _sum_hyperbolic_series(x_f32) if max(-min_x, max_x) < _SERIES_RADIUS else (np.inf, 0.0)
        std = np.sqrt(abs(2 * even / draw_count - mean * mean))
        if std < _MAX_SERIES_STD:
            estimate = mean + _INITIAL_THRESHOLD_SIGMAS * std
            min_count = tail_length + _EXTRA_CANDIDATES
            _flag_largest(x_f32, min_count, capacity, min_x, max_x, estimate, threshold_f32, flags)
            count = _list_flagged(flag_words, indices)
            max_x = -np.inf
            if count >= min_count:
                for j in range(count):
                    point_candidates[j] = (
                        _compute_log_weight(residual[i], point_q, by_draw, indices[j])
                        if is_linear
                        else -log_lik[indices[j]]
                    )
                    max_x = max(max_x, point_candidates[j])
                for j in range(count, capacity):
                    point_candidates[j] = center + min_x - 1  # padding, which sorts below every log weight
                totals[i, CAPPED_SUM] = (draw_count + even + draw_count * mean + odd) * exp(center - max_x)
                totals[i, CAP] = max_x
                totals[i, LPPD] = log(1 - mean + (even - odd) / draw_count) - center
                continue

        # The double-precision path, for log weights that have a wide range or are tied at the threshold.
        if is_linear:
            _compute_log_weights(residual[i], point_q, rows, x)
        else:
            for s in range(draw_count):
                x[s] = -log_lik[s]
        min_x, max_x = _find_min_max(x)
        _flag_largest(x, tail_length + 1, capacity, min_x, max_x, 0.3 * min_x + 0.7 * max_x, threshold, flags)
        count = _list_flagged(flag_words, indices)
        for j in range(capacity):
            point_candidates[j] = x[indices[j]] if j < count else threshold[0]
        totals[i, CAPPED_SUM] = _sum_exp(x, 1.0, max_x, threshold[0])
        totals[i, CAP] = threshold[0]
        totals[i, LPPD] = log(_sum_exp(x, -1.0, -min_x, -min_x) / draw_count) - min_x
