"""Each compiled kernel against the few lines of NumPy that it must equal."""

import numba
import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import logsumexp, softmax

from eclmap.inference import vector_math
from eclmap.inference.kalman import compute_filter_gains, unwhiten_in_place, whiten_in_place
from eclmap.inference.loo.pareto import smooth_tails
from eclmap.inference.loo.tails import CAP, CAPPED_SUM, LPPD, gather_tails
from eclmap.inference.samplers.evidence import run_sweeps
from eclmap.inference.samplers.trajectory import run_chains

POINT_COUNT = 30
DRAW_COUNT = 1000
TAIL_LENGTH = 94
CAPACITY = 129


def apply_compiled(function, values):
    """Return `function` of each of `values`, for a `function` that only compiled code can call."""
    return numba.njit(lambda values: [function(value) for value in values])(values)


def test_exp():
    x = np.r_[np.linspace(-700, 700, 5001), np.linspace(-1, 1, 5001)]
    actual = np.array(apply_compiled(vector_math.exp, np.r_[x, -1e6]))
    assert (np.abs(actual[:-1] / np.exp(x) - 1) < 1e-15 * (1 + np.abs(x))).all()
    assert actual[-1] == actual[0]


def test_log():
    x = np.r_[np.geomspace(1e-307, 1e308, 5001), np.linspace(0.5, 2, 5001), 1 + 1e-15, np.sqrt([0.5, 2])]
    np.testing.assert_allclose(apply_compiled(vector_math.log, x), np.log(x), rtol=1e-15)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_maximum(dtype):
    pairs = np.random.default_rng(0).normal(size=(100, 2)).astype(dtype)
    compute_maxima = numba.njit(lambda pairs: [vector_math.maximum(pair[0], pair[1]) for pair in pairs])
    assert compute_maxima(pairs) == pairs.max(axis=1).tolist()


def test_count_trailing_zeros():
    shifts = np.arange(64, dtype=np.uint64)
    words = np.r_[np.uint64(1) << shifts, ~np.uint64(0) << shifts]
    assert apply_compiled(vector_math.count_trailing_zeros, words) == 2 * list(range(64))


def test_kalman_filter():
    rng = np.random.default_rng(0)
    time = np.sort(rng.uniform(0, 10, POINT_COUNT))  # in units of τ
    white_variance = rng.uniform(0.5, 2, POINT_COUNT)
    values = rng.normal(size=(POINT_COUNT, 3))
    cholesky = np.linalg.cholesky(np.diag(white_variance) + 1.7 * np.exp(-np.abs(time - time[:, None])))

    decay = np.r_[0, np.exp(-np.diff(time))]
    compute_filter_gains(decay, 1.7, white_variance, gains := np.empty((2, POINT_COUNT)))
    whiten_in_place(decay, *gains, whitened := values.copy())
    unwhiten_in_place(decay, *gains, unwhitened := values[:, 0].copy())
    np.testing.assert_allclose(gains[1], np.diag(cholesky), rtol=1e-12)
    np.testing.assert_allclose(whitened, np.linalg.solve(cholesky, values), rtol=0, atol=1e-12)
    np.testing.assert_allclose(unwhitened, cholesky @ values[:, 0], rtol=0, atol=1e-12)


@pytest.mark.parametrize("is_linear", [True, False])
def test_gather_tails(is_linear):
    rng = np.random.default_rng(0)
    # The points range from nearly equal weights to weights that one draw dominates.
    q = rng.normal(size=(POINT_COUNT, 8)) * np.geomspace(1e-3, 2, POINT_COUNT)[:, None]
    residual = rng.normal(size=POINT_COUNT)
    z = rng.normal(size=(8, DRAW_COUNT))
    x = 0.5 * (residual[:, None] - q @ z) ** 2 - 0.5 * residual[:, None] ** 2
    q, rows = (q, z) if is_linear else (np.empty((POINT_COUNT, 0)), -x)
    candidates = np.empty((POINT_COUNT, CAPACITY))
    totals = np.empty((POINT_COUNT, 3))
    gather_tails(
        residual, q, rows, rows.astype("f4"), rows.T.copy(), x.mean(axis=1), TAIL_LENGTH, candidates, totals
    )

    largest = np.sort(x)[:, -TAIL_LENGTH - 1 :]
    np.testing.assert_allclose(np.sort(candidates)[:, -TAIL_LENGTH - 1 :], largest, atol=1e-12)
    capped_sum = np.exp(np.minimum(x, totals[:, [CAP]]) - largest[:, -1:]).sum(axis=1)
    np.testing.assert_allclose(totals[:, CAPPED_SUM], capped_sum, rtol=1e-8)
    np.testing.assert_allclose(totals[:, LPPD], logsumexp(-x, axis=1, b=1 / DRAW_COUNT), rtol=0, atol=1e-8)
    assert 0 < np.sum(totals[:, CAP] < largest[:, 1]) < POINT_COUNT, "both precisions must be exercised"


def compute_smoothed_score(x, quantiles, slope_grid):
    """Return elpd and Pareto k from one point's ascending log weights `x`."""
    weights = np.exp(x - x[-1])
    cutoff = weights[-TAIL_LENGTH - 1]
    excess = weights[-TAIL_LENGTH:] - cutoff
    slopes = slope_grid / (3 * excess[int(TAIL_LENGTH / 4 + 0.5) - 1]) + 1 / excess[-1]
    k = np.log1p(-slopes[:, None] * excess).mean(axis=1)
    slope = softmax(TAIL_LENGTH * (np.log(-slopes / k) - k - 1)) @ slopes
    k = np.log1p(-slope * excess).mean()
    sigma = -k / slope
    k = (TAIL_LENGTH * k + 5) / (TAIL_LENGTH + 10)
    weights[-TAIL_LENGTH:] = np.minimum(cutoff + sigma * ((1 - quantiles) ** -k - 1) / k, 1)
    return logsumexp(-x, b=weights / weights.sum()), k


@pytest.mark.parametrize("cap_index", [-1, -CAPACITY])
def test_smooth_tails(cap_index):
    x = np.sort(np.random.default_rng(0).normal(size=(POINT_COUNT, DRAW_COUNT)))
    x *= np.geomspace([0.01], 10, POINT_COUNT)
    quantiles = (np.arange(TAIL_LENGTH) + 0.5) / TAIL_LENGTH
    slope_grid = 1 - np.sqrt(39 / (np.arange(39) + 0.5))
    totals = np.zeros((POINT_COUNT, 3))
    totals[:, CAP] = x[:, cap_index]
    totals[:, CAPPED_SUM] = np.exp(np.minimum(x, totals[:, [CAP]]) - x[:, -1:]).sum(axis=1)
    actual = np.empty((POINT_COUNT, 2))
    smooth_tails(x[:, -CAPACITY:].copy(), totals, DRAW_COUNT, -np.log1p(-quantiles), slope_grid, actual)
    expected = [compute_smoothed_score(row, quantiles, slope_grid) for row in x]
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-9)


def integrate_trajectory(y, v, normals, offsets, duration=np.pi / 2):
    """Return the position after `duration`, finding each reflection by a root search in time."""

    def compute_position(time):
        return np.multiply.outer(np.cos(time), y) + np.multiply.outer(np.sin(time), v)

    def compute_slack(time):
        return compute_position(time) @ normals + offsets

    times = np.linspace(1e-9, duration, 2000)
    infeasible = np.flatnonzero(compute_slack(times).min(axis=1) < 0)
    if not len(infeasible):
        return compute_position(duration)
    bracket = times[infeasible[0] - 1 : infeasible[0] + 1]
    crossing = brentq(lambda time: compute_slack(time).min(), *bracket, xtol=1e-14)
    normal = normals[:, compute_slack(crossing).argmin()]
    velocity = compute_position(crossing + np.pi / 2)
    reflected = velocity - 2 * (velocity @ normal) * normal
    return integrate_trajectory(compute_position(crossing), reflected, normals, offsets, duration - crossing)


@pytest.mark.parametrize("size", [3, 4])
def test_run_chains(size):
    rng = np.random.default_rng(size)
    active, inactive = (n / np.linalg.norm(n, axis=0) for n in (rng.normal(size=(size, k)) for k in (5, 70)))
    active_offsets = rng.uniform(0.3, 1, 5)
    inactive_offsets = np.linspace(1, 4, 70)
    center = rng.normal(0, 0.1, size)
    widths = rng.uniform(0.7, 1, size)
    excess_precision = rng.uniform(0, 0.9, size)
    velocities = rng.normal(size=(2, 40, size))
    log_uniform = -rng.standard_exponential((2, 40))
    starts = np.zeros((2, size))
    chains = velocities.copy()
    constraints = (active, active_offsets, inactive, inactive_offsets)
    run_chains(*constraints, center, widths, excess_precision, starts, chains, log_uniform)

    outcomes = set()
    for chain, step in np.ndindex(2, 40):
        start = chains[chain, step - 1] if step else starts[chain]
        end = integrate_trajectory(start, velocities[chain, step], active, active_offsets)
        log_ratio = 0.5 * excess_precision @ ((end - center) ** 2 - (start - center) ** 2)
        passes_metropolis = log_ratio >= log_uniform[chain, step]
        is_feasible = ((end - center) / widths @ inactive + inactive_offsets >= 0).all()
        expected = end if passes_metropolis and is_feasible else start
        np.testing.assert_allclose(chains[chain, step], expected, atol=1e-9)
        outcomes.add((passes_metropolis, is_feasible))
    assert outcomes >= {(True, True), (True, False), (False, True)}


@pytest.mark.parametrize("is_tied", [False, True])
def test_run_sweeps(is_tied):
    # Two shared columns, and two visits of two columns each. Every term has three options: the visits' noise
    # (options 0 to 5), the shared term (6 to 8), and one term for each visit (9 to 14).
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(6, 12, 5))
    gram_matrices = factors.transpose(0, 2, 1) @ factors
    factors = rng.normal(size=(3, 4, 3))
    precisions = factors.transpose(0, 2, 1) @ factors
    variances = np.array([[0, 0], [0, 0.3], [0.5, 0.2]] * 2)
    option_term = np.repeat(range(5), 3)
    log_weight = rng.normal(size=15)
    proposed_terms = [0, 1, 3, 3, 2, 2] if is_tied else [0, 3, 3, 1, 4, 4, 2, 2]
    tied_terms = np.array([[3, 4]])[: int(is_tied)]
    if is_tied:
        log_weight[12:] = 0.0  # only a tie's first term has a prior
        log_weight[:6] = [0.5 * np.linalg.slogdet(gram)[1] for gram in gram_matrices]
    proposals = 3 * np.array(proposed_terms) + rng.integers(3, size=(40, len(proposed_terms)))
    log_uniform = -rng.standard_exponential(proposals.shape)
    shared_normals = rng.normal(size=(40, 1, 2))
    visit_normals = rng.normal(size=(40, 1, 2, 2))

    def evaluate_state(state):
        """Return the log posterior, the columns in use, and the Cholesky factor of their Gram matrix."""
        gram = np.zeros((7, 7))  # of [visit 0, visit 1, shared, y]
        for option, columns in zip(state[:2], ([4, 5, 0, 1, 6], [4, 5, 2, 3, 6]), strict=True):
            gram[np.ix_(columns, columns)] += gram_matrices[option]
        gram[4:, 4:] += precisions[state[2] - 6]
        variance = variances[state[3:] - 9].ravel()
        used = np.flatnonzero(variance)
        gram[used, used] += 1 / variance[used]
        columns = np.r_[used, 4:7]
        factor = np.linalg.cholesky(gram[np.ix_(columns, columns)]).T
        log_evidence = -np.log(np.diag(factor)[:-1]).sum() - 0.5 * factor[-1, -1] ** 2
        return log_evidence - 0.5 * np.log(variance[used]).sum() + log_weight[state].sum(), used, factor

    state = 3 * np.arange(5)
    states = np.empty((40, 5), np.int64)
    shared_out = shared_normals.copy()
    visit_out = visit_normals.copy()
    run_sweeps(
        *(precisions, gram_matrices, variances, option_term, np.r_[:6, :3, :6], log_weight),
        *(np.array([0, 1, -1, 0, 1]), tied_terms, state.copy(), proposals, log_uniform),
        *(0 if is_tied else 2, 0, 2, states, shared_out, visit_out),
    )

    for sweep in range(40):
        for option, threshold in zip(proposals[sweep], log_uniform[sweep], strict=True):
            proposed = np.where(np.arange(5) == option_term[option], option, state)
            if is_tied:
                proposed[4] = proposed[3] + 3
            if evaluate_state(proposed)[0] - evaluate_state(state)[0] > threshold:
                state = proposed
        np.testing.assert_array_equal(states[sweep], state)
        _, used, factor = evaluate_state(state)
        normals = [visit_normals[sweep, 0, visit, : np.sum(used // 2 == visit)] for visit in (0, 1)]
        normals = np.concatenate([*normals, shared_normals[sweep, 0]])
        expected = np.zeros(6)
        expected[np.r_[used, 4, 5]] = np.linalg.solve(factor[:-1, :-1], factor[:-1, -1] + normals)
        actual = np.r_[visit_out[sweep].ravel(), shared_out[sweep, 0]]
        np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-10)
    assert all(len(set(options)) > 1 for options in states.T), "every term must accept a proposal"
