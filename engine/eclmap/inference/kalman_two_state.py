"""Whitening of white noise plus a sum of damped oscillators, by a Kalman filter in O(n).

A mode of σ a, natural frequency ω and quality factor Q ≥ ½ has the state (x, ẋ/ω), whose stationary
covariance is a²·I. With γ = ω/2Q, η² = ω² − γ², c = exp(−γΔt)·cos ηΔt and s = exp(−γΔt)·sin(ηΔt)/η, a step Δt
multiplies the state by

    A = [[c + γs, ωs], [−ωs, c − γs]]

so that x has the covariance a²·(c + γs). Q = ½ is the limit η → 0, the Matérn-3/2 process. With m the mean of
all modes' states given the earlier points, Π + D their covariance, Π the stationary one, and h the vector
that sums the modes' x, each value yᵢ gives

    m ← A m      D ← A D Aᵀ      Sᵢ = hᵀ(Π + D)h + σᵢ²      Kᵢ = (Π + D)h / Sᵢ      eᵢ = yᵢ − hᵀm
    m ← m + Kᵢ eᵢ                D ← D − Sᵢ Kᵢ Kᵢᵀ

As in `kalman`, eᵢ/√Sᵢ equals L⁻¹y for the Cholesky factor L of the covariance.
"""

import numpy as np

from eclmap.inference.jit import jit_kernel

# Of ω times the difference of two steps. Below it, a Taylor series to second order is exact to 2e-16.
_MAX_PHASE_DIFFERENCE = 1e-5


@jit_kernel
def compute_transitions(
    time: np.ndarray, frequency: np.ndarray, quality: np.ndarray, out: np.ndarray
) -> None:
    """Fill `out` (point, mode, 3) with A₀₀, A₀₁ and A₁₁, given each mode's ω as `frequency` and Q."""
    for mode in range(len(frequency)):
        omega = frequency[mode]
        gamma = omega / (2 * quality[mode])
        eta_squared = omega**2 * max(1 - 0.25 / quality[mode] ** 2, 0.0)
        eta = np.sqrt(eta_squared)
        reference_step = 0.0
        reference_cos = 1.0
        reference_sin = 0.0
        for i in range(len(time)):
            step = time[i] - time[max(i - 1, 0)]
            # Most steps equal the previous one but for rounding, which saves the exp, cos and sin.
            if abs(step - reference_step) * omega > _MAX_PHASE_DIFFERENCE:
                reference_step = step
                decay = np.exp(-gamma * step)
                reference_cos = decay * np.cos(eta * step)
                reference_sin = decay * (np.sin(eta * step) / eta if eta > 0 else step)
            excess = step - reference_step
            excess_cos = 1 - excess * (gamma - 0.5 * excess * (gamma**2 - eta_squared))
            excess_sin = excess * (1 - gamma * excess)
            damped_cos = reference_cos * excess_cos - eta_squared * reference_sin * excess_sin
            damped_sin = reference_sin * excess_cos + reference_cos * excess_sin
            out[i, mode, 0] = damped_cos + gamma * damped_sin
            out[i, mode, 1] = omega * damped_sin
            out[i, mode, 2] = damped_cos - gamma * damped_sin


@jit_kernel
def compute_filter_gains(
    transition: np.ndarray,
    variance: np.ndarray,
    error: np.ndarray,
    gain: np.ndarray,
    innovation_std: np.ndarray,
) -> None:
    """Fill `gain` (point, mode, 2) with K and `innovation_std` with √S, given a² as `variance` and σ."""
    mode_count = len(variance)
    blocks = np.zeros((mode_count, mode_count, 4))  # the lower triangle of D, before the last point's update
    previous = np.zeros((mode_count, 2))  # (Π + D)h at the last point
    current = np.zeros((mode_count, 2))
    inverse_variance = 0.0
    for i in range(len(error)):
        total_variance = error[i] ** 2
        for j in range(mode_count):
            a = transition[i, j, 0]
            b = transition[i, j, 1]
            c = transition[i, j, 2]
            gain0 = previous[j, 0] * inverse_variance
            gain1 = previous[j, 1] * inverse_variance
            sum0 = variance[j]
            sum1 = 0.0
            for k in range(j + 1):
                d00 = blocks[j, k, 0] - gain0 * previous[k, 0]
                d01 = blocks[j, k, 1] - gain0 * previous[k, 1]
                d10 = blocks[j, k, 2] - gain1 * previous[k, 0]
                d11 = blocks[j, k, 3] - gain1 * previous[k, 1]
                d00, d10 = a * d00 + b * d10, c * d10 - b * d00
                d01, d11 = a * d01 + b * d11, c * d11 - b * d01
                p = transition[i, k, 0]
                q = transition[i, k, 1]
                r = transition[i, k, 2]
                d00, d01 = p * d00 + q * d01, r * d01 - q * d00
                d10, d11 = p * d10 + q * d11, r * d11 - q * d10
                blocks[j, k, 0] = d00
                blocks[j, k, 1] = d01
                blocks[j, k, 2] = d10
                blocks[j, k, 3] = d11
                sum0 += d00
                sum1 += d10
                if k < j:
                    current[k, 0] += d00
                    current[k, 1] += d01
                    total_variance += d00
            current[j, 0] = sum0
            current[j, 1] = sum1
            total_variance += sum0
        inverse_variance = 1 / total_variance
        innovation_std[i] = np.sqrt(total_variance)
        for j in range(mode_count):
            for k in range(2):
                previous[j, k] = current[j, k]
                gain[i, j, k] = current[j, k] * inverse_variance


@jit_kernel
def whiten_columns(
    transition: np.ndarray, gain: np.ndarray, innovation_std: np.ndarray, values: np.ndarray, out: np.ndarray
) -> None:
    """Fill `out` (point, column) with L⁻¹ @ `values`, the standardized innovations."""
    point_count, column_count = values.shape
    mode_count = gain.shape[1]
    # The states predicted for the next point, and the sum of the positions.
    position = np.zeros((mode_count, column_count))
    velocity = np.zeros((mode_count, column_count))
    innovation = np.zeros(column_count)
    prediction = np.zeros(column_count)
    for i in range(point_count):
        inverse_std = 1 / innovation_std[i]
        for j in range(column_count):
            innovation[j] = values[i, j] - prediction[j]
            out[i, j] = innovation[j] * inverse_std
            prediction[j] = 0.0
        following = min(i + 1, point_count - 1)
        for mode in range(mode_count):
            a = transition[following, mode, 0]
            b = transition[following, mode, 1]
            c = transition[following, mode, 2]
            gain0 = gain[i, mode, 0]
            gain1 = gain[i, mode, 1]
            for j in range(column_count):
                x = position[mode, j] + gain0 * innovation[j]
                v = velocity[mode, j] + gain1 * innovation[j]
                position[mode, j] = a * x + b * v
                velocity[mode, j] = c * v - b * x
                prediction[j] += a * x + b * v


@jit_kernel
def unwhiten_in_place(
    transition: np.ndarray, gain: np.ndarray, innovation_std: np.ndarray, values: np.ndarray
) -> None:
    """Replace the standardized innovations `values` (point,) by L @ `values`."""
    state = np.zeros((gain.shape[1], 2))
    for i in range(len(values)):
        innovation = values[i] * innovation_std[i]
        values[i] = innovation
        for mode in range(len(state)):
            x = transition[i, mode, 0] * state[mode, 0] + transition[i, mode, 1] * state[mode, 1]
            v = transition[i, mode, 2] * state[mode, 1] - transition[i, mode, 1] * state[mode, 0]
            values[i] += x
            state[mode, 0] = x + gain[i, mode, 0] * innovation
            state[mode, 1] = v + gain[i, mode, 1] * innovation
