"""Whitening of noise with covariance C = diag(σ²) + a²·exp(−|tᵢ − tⱼ|/τ), by a Kalman filter in O(n).

The correlated part is a scalar state that decays by φᵢ = exp(−Δtᵢ/τ) between points. With m and P the state's
mean and variance given the earlier points, starting from 0 and a², each value yᵢ gives

    P ← a² + φᵢ² (P − a²)     Sᵢ = P + σᵢ²     Kᵢ = P / Sᵢ     eᵢ = yᵢ − φᵢ m
    m ← φᵢ m + Kᵢ eᵢ          P ← Kᵢ σᵢ²

The standardized innovations eᵢ/√Sᵢ are independent standard normals, and equal L⁻¹y for the Cholesky factor L
of C. There is no approximation: the exponential covariance makes the state a Markov process.
"""

import numpy as np

from eclmap.inference.jit import jit_inline, jit_kernel


@jit_inline(assume_finite=True)
def _update_variance(
    state_variance: float, decay: float, process_variance: float, white_variance: float
) -> tuple[float, float, float]:
    """Return one point's gain K, its innovation variance S, and the updated `state_variance` P."""
    state_variance = process_variance + decay * decay * (state_variance - process_variance)
    total_variance = state_variance + white_variance
    return state_variance / total_variance, total_variance, state_variance * white_variance / total_variance


@jit_kernel
def compute_filter_gains(
    decay: np.ndarray, process_variance: float, white_variance: np.ndarray, out: np.ndarray
) -> None:
    """Fill `out` (2, point) with K and √S, given φ as `decay`, a² and each point's σ²."""
    state_variance = process_variance
    for i in range(len(decay)):
        gain, innovation_variance, state_variance = _update_variance(
            state_variance, decay[i], process_variance, white_variance[i]
        )
        out[0, i] = gain
        out[1, i] = np.sqrt(innovation_variance)


@jit_kernel
def whiten_in_place(
    decay: np.ndarray, gain: np.ndarray, innovation_std: np.ndarray, values: np.ndarray
) -> None:
    """Replace `values` (point, column) by L⁻¹ @ `values`, the standardized innovations."""
    state = np.zeros(values.shape[1])
    for i in range(len(values)):
        row = values[i]
        point_decay = decay[i]
        point_gain = gain[i]
        inverse_std = 1 / innovation_std[i]
        for j in range(len(state)):
            innovation = row[j] - point_decay * state[j]
            state[j] = point_decay * state[j] + point_gain * innovation
            row[j] = innovation * inverse_std


@jit_kernel
def unwhiten_in_place(
    decay: np.ndarray, gain: np.ndarray, innovation_std: np.ndarray, values: np.ndarray
) -> None:
    """Replace the standardized innovations `values` (point,) by L @ `values`."""
    state = 0.0
    for i in range(len(values)):
        innovation = values[i] * innovation_std[i]
        values[i] = decay[i] * state + innovation
        state = decay[i] * state + gain[i] * innovation
