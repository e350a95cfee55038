"""The Metropolis kernel over a linear model's hyperparameters, with every coefficient marginalized.

For whitened columns X, whitened data y and a Gaussian prior of precision Λ, the log evidence is

    ½ log |Λ| − ½ log |XᵀX + Λ| − ½ (yᵀy − yᵀX (XᵀX + Λ)⁻¹ Xᵀy).

Gaussian elimination on the Gram matrix of [X y], with Λ added, gives all of it: the product of the pivots is
the determinant, and the last entry becomes the bracket. Eliminating only some columns marginalizes only their
coefficients, and leaves a Schur complement, which is the Gram matrix of a smaller problem. So a step in one
visit's hyperparameters involves few columns, and a sweep's cost is linear in the number of visits.

There is no approximation except rounding. A state in which rounding leaves a pivot that is not positive has
an evidence of 0, and the sum over visits is recomputed in each sweep so that rounding cannot accumulate.

A Gram matrix is ordered [shared columns, the visit's columns, y]. Only upper triangles are valid.
"""

import numpy as np

from eclmap.inference.jit import jit_inline, jit_kernel

_LOG_ZERO = -1e300  # replaces −inf, which functions compiled with `assume_finite` must not see


@jit_inline(assume_finite=True)
def _eliminate_columns(gram: np.ndarray, size: int, pivot_count: int) -> float:
    """Eliminate the first `pivot_count` columns of `gram[:size, :size]` in place. Return −½ Σ log pivot."""
    log_sum = 0.0
    product = 1.0
    for p in range(pivot_count):
        pivot = gram[p, p]
        if not pivot > 0:
            return _LOG_ZERO
        product *= pivot
        if not 1e-200 < product < 1e200:
            log_sum += np.log(product)
            product = 1.0
        for i in range(p + 1, size):
            source, target = gram[p, i:size], gram[i, i:size]
            factor = gram[p, i] / pivot
            for j in range(len(target)):
                target[j] -= factor * source[j]
    return -0.5 * (log_sum + np.log(product))


@jit_inline(assume_finite=True)
def _marginalize_visit(
    gram: np.ndarray,
    shared_count: int,
    variance: np.ndarray,
    kept_count: int,
    order: np.ndarray,
    out: np.ndarray,
) -> tuple[int, float]:
    """Marginalize the visit's columns with a positive prior `variance`. Return their count and log evidence.

    `out` receives those columns, the first `kept_count` shared columns and y, after elimination. `order`
    receives their indices in `gram`, which has `shared_count` shared columns.
    """
    count = 0
    std_product = 1.0
    for column in range(len(variance)):
        if variance[column] > 0:
            order[count] = shared_count + column
            count += 1
            std_product *= np.sqrt(variance[column])
    for column in range(kept_count):
        order[count + column] = column
    size = count + kept_count + 1
    order[size - 1] = len(gram) - 1
    for i in range(size):
        for j in range(i, size):
            out[i, j] = gram[min(order[i], order[j]), max(order[i], order[j])]
    for i in range(count):
        out[i, i] += 1 / variance[order[i] - shared_count]
    return count, _eliminate_columns(out, size, count) - np.log(std_product)


@jit_inline(assume_finite=True)
def _add_scaled(first: np.ndarray, second: np.ndarray, offset: int, scale: float, out: np.ndarray) -> None:
    """Set the upper triangle of `out` to that of `first + scale * second[offset:, offset:]`."""
    size = len(first)
    for i in range(size):
        a, b = first[i, i:], second[offset + i, offset + i : offset + size]
        target = out[i, i:size]
        for j in range(len(target)):
            target[j] = a[j] + scale * b[j]


@jit_inline(assume_finite=True)
def _compute_log_evidence(
    first: np.ndarray, second: np.ndarray, offset: int, scale: float, out: np.ndarray
) -> float:
    """Return the log evidence, without ½ log |Λ|, of `_add_scaled`'s result. `out` receives its factor."""
    last = len(first) - 1
    _add_scaled(first, second, offset, scale, out)
    return _eliminate_columns(out, last + 1, last) - 0.5 * out[last, last]


@jit_inline(assume_finite=True)
def _solve_triangular(factor: np.ndarray, size: int, count: int, x: np.ndarray) -> None:
    """Transform the standard normals `x[:count]` to coefficients, given the coefficients `x[count:size]`."""
    for p in range(count - 1, -1, -1):
        total = factor[p, size]
        for j in range(p + 1, size):
            total -= factor[p, j] * x[j]
        x[p] = total / factor[p, p] + x[p] / np.sqrt(factor[p, p])


@jit_inline(assume_finite=True)
def _replace_variances(current: np.ndarray, old: np.ndarray, new: np.ndarray, out: np.ndarray) -> None:
    """Set `out` to a visit's `current` prior variances, with one term's `old` ones replaced by `new`."""
    for j in range(len(out)):
        out[j] = new[j] if old[j] > 0 else max(current[j], new[j])


@jit_kernel
def run_sweeps(
    precisions: np.ndarray,
    gram_matrices: np.ndarray,
    variances: np.ndarray,
    option_term: np.ndarray,
    option_row: np.ndarray,
    log_weight: np.ndarray,
    term_visit: np.ndarray,
    tied_terms: np.ndarray,
    state: np.ndarray,
    proposals: np.ndarray,
    log_uniform: np.ndarray,
    visit_step_count: int,
    pair_count: int,
    tied_step_count: int,
    states: np.ndarray,
    shared_out: np.ndarray,
    visit_out: np.ndarray,
) -> None:
    """Run one sweep for each row of `proposals` (sweep, step), and record its final `state` in `states`.

    An option belongs to the term `option_term`, and has the row `option_row` of `precisions` (shared terms),
    `gram_matrices` (a visit's noise) or `variances` (a visit's other terms). `state` holds each term's
    option, with the visits' noise terms first. `term_visit` is each term's visit, or −1 for a shared term.
    The terms in a row of `tied_terms` (tie, visit) change their options together, as proposed for the first.

    A sweep proposes, for each visit, one noise option, `visit_step_count` other options and `pair_count`
    pairs of those; `tied_step_count` options for each tie; and then shared options. An option or a pair is
    accepted if log evidence + `log_weight` increases by more than its first `log_uniform`.
    `shared_out` (sweep, draw, column) and `visit_out` (sweep, draw, visit, column) hold standard normals on
    entry, and draws of the coefficients on return.
    """
    visit_count = visit_out.shape[2]
    shared_count = shared_out.shape[2]
    size = gram_matrices.shape[1]
    # For each visit: its current prior variances, and what `_marginalize_visit` gives for them.
    variance = np.zeros((visit_count, variances.shape[1]))
    factors = np.zeros((visit_count, size, size))
    orders = np.zeros((visit_count, size), np.int64)
    counts = np.zeros(visit_count, np.int64)
    log_evidences = np.zeros(visit_count)
    # The same for a tie's proposal.
    new_variance = np.zeros(variance.shape)
    new_factors = np.zeros(factors.shape)
    new_orders = np.zeros(orders.shape, np.int64)
    new_counts = np.zeros(visit_count, np.int64)
    new_log_evidences = np.zeros(visit_count)
    # The Gram matrix of [shared columns, y] with the priors and every visit, and with one of those removed.
    total = np.zeros((shared_count + 1, shared_count + 1))
    remainder = np.zeros((shared_count + 1, shared_count + 1))
    proposed_variance = np.empty(variances.shape[1])
    work = np.zeros((size, size))
    factor = np.zeros((size, size))
    order = np.zeros(size, np.int64)
    x = np.empty(size)
    for term in range(visit_count, len(state)):
        if term_visit[term] >= 0:
            for j in range(len(proposed_variance)):
                variance[term_visit[term], j] += variances[option_row[state[term]], j]
    for v in range(visit_count):
        counts[v], log_evidences[v] = _marginalize_visit(
            gram_matrices[option_row[state[v]]],
            shared_count,
            variance[v],
            shared_count,
            orders[v],
            factors[v],
        )

    for sweep in range(len(proposals)):
        _add_scaled(total, total, 0, -1.0, total)  # total = 0
        for v in range(visit_count):
            _add_scaled(total, factors[v], counts[v], 1.0, total)
        for term in range(visit_count, len(state)):
            if term_visit[term] < 0:
                _add_scaled(total, precisions[option_row[state[term]]], 0, 1.0, total)
        first_step = 0
        for v in range(visit_count if proposals.shape[1] else 0):
            # Update the visit's noise.
            _add_scaled(total, factors[v], counts[v], -1.0, remainder)
            option = proposals[sweep, first_step]
            if option != state[v]:
                current = (
                    log_evidences[v]
                    + _compute_log_evidence(remainder, factors[v], counts[v], 1.0, work)
                    + log_weight[state[v]]
                )
                count, proposed = _marginalize_visit(
                    gram_matrices[option_row[option]], shared_count, variance[v], shared_count, order, factor
                )
                proposed += _compute_log_evidence(remainder, factor, count, 1.0, work)
                if proposed + log_weight[option] - current > log_uniform[sweep, first_step]:
                    state[v] = option

            # Update the visit's other terms. With the shared coefficients marginalized, few columns remain.
            gram = gram_matrices[option_row[state[v]]]
            _add_scaled(gram, gram, 0, 0.0, factor)
            for i in range(shared_count):
                for j in range(i, shared_count):
                    factor[i, j] += remainder[i, j]
                factor[i, size - 1] += remainder[i, shared_count]
            _eliminate_columns(factor, size, shared_count)
            count, current = _marginalize_visit(factor, shared_count, variance[v], 0, order, work)
            current -= 0.5 * work[count, count]
            first_step += 1
            for move in range(visit_step_count + pair_count):
                step = first_step
                first_step += 1 if move < visit_step_count else 2
                last = proposals[sweep, first_step - 1]
                first = (
                    proposals[sweep, step]
                    if option_term[proposals[sweep, step]] != option_term[last]
                    else last
                )
                if state[option_term[first]] == first and state[option_term[last]] == last:
                    continue
                log_ratio = 0.0
                for index in range(1 if first == last else 2):
                    option = last if index else first
                    previous = state[option_term[option]]
                    log_ratio += log_weight[option] - log_weight[previous]
                    _replace_variances(
                        proposed_variance if index else variance[v],
                        variances[option_row[previous]],
                        variances[option_row[option]],
                        proposed_variance,
                    )
                count, proposed = _marginalize_visit(factor, shared_count, proposed_variance, 0, order, work)
                proposed -= 0.5 * work[count, count]
                if proposed - current + log_ratio > log_uniform[sweep, step]:
                    state[option_term[first]] = first
                    state[option_term[last]] = last
                    current = proposed
                    for j in range(len(proposed_variance)):
                        variance[v, j] = proposed_variance[j]
            counts[v], log_evidences[v] = _marginalize_visit(
                gram, shared_count, variance[v], shared_count, orders[v], factors[v]
            )
            _add_scaled(remainder, factors[v], counts[v], 1.0, total)

        # Update each tie, which marginalizes every visit again. `remainder` becomes the proposed total.
        for index in range(len(tied_terms) * tied_step_count if proposals.shape[1] else 0):
            step = first_step
            first_step += 1
            terms = tied_terms[index // tied_step_count]
            option = proposals[sweep, step]
            previous = state[terms[0]]
            if option == previous:
                continue
            current = log_evidences.sum() + _compute_log_evidence(total, total, 0, 0.0, work)
            _add_scaled(total, total, 0, 0.0, remainder)
            for v in range(visit_count):
                row = option_row[state[terms[v]]]
                _replace_variances(
                    variance[v], variances[row], variances[row + option - previous], new_variance[v]
                )
                new_counts[v], new_log_evidences[v] = _marginalize_visit(
                    gram_matrices[option_row[state[v]]],
                    shared_count,
                    new_variance[v],
                    shared_count,
                    new_orders[v],
                    new_factors[v],
                )
                _add_scaled(remainder, factors[v], counts[v], -1.0, remainder)
                _add_scaled(remainder, new_factors[v], new_counts[v], 1.0, remainder)
            proposed = new_log_evidences.sum() + _compute_log_evidence(remainder, remainder, 0, 0.0, work)
            if proposed + log_weight[option] - current - log_weight[previous] > log_uniform[sweep, step]:
                for v in range(visit_count):
                    state[terms[v]] += option - previous
                total, remainder = remainder, total
                variance, new_variance = new_variance, variance
                factors, new_factors = new_factors, factors
                orders, new_orders = new_orders, orders
                counts, new_counts = new_counts, counts
                log_evidences, new_log_evidences = new_log_evidences, log_evidences

        # Update the shared terms. `factor` holds the elimination of `total` throughout.
        current = _compute_log_evidence(total, total, 0, 0.0, factor)
        for step in range(first_step, proposals.shape[1]):
            option = proposals[sweep, step]
            previous = state[option_term[option]]
            if option == previous:
                continue
            _add_scaled(total, precisions[option_row[previous]], 0, -1.0, remainder)
            proposed = _compute_log_evidence(remainder, precisions[option_row[option]], 0, 1.0, work)
            if proposed + log_weight[option] - current - log_weight[previous] > log_uniform[sweep, step]:
                state[option_term[option]] = option
                current = proposed
                work, factor = factor, work
                _add_scaled(remainder, precisions[option_row[option]], 0, 1.0, total)

        # Draw the shared coefficients, and then each visit's given those.
        for term in range(len(state)):
            states[sweep, term] = state[term]
        for draw in range(shared_out.shape[1]):
            shared_coefficients = shared_out[sweep, draw]
            _solve_triangular(factor, shared_count, shared_count, shared_coefficients)
            for v in range(visit_count):
                coefficients = visit_out[sweep, draw, v]
                count = counts[v]
                for j in range(count + shared_count):
                    x[j] = coefficients[j] if j < count else shared_coefficients[j - count]
                _solve_triangular(factors[v], count + shared_count, count, x)
                for j in range(len(coefficients)):
                    coefficients[j] = 0.0
                for j in range(count):
                    coefficients[orders[v, j] - shared_count] = x[j]
