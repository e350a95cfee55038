"""The least-squares fit of a step at every point of a light curve, in linear time."""

import numpy as np

STEP_DELTA_CHI2 = 14.0  # above which the best of all positions counts as a step, under white noise


def compute_step_delta_chi2(residual: np.ndarray, weight: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Return the decrease in χ² (point,) from a step of free height that begins at each point.

    `weight` (point,) is 1/σ. The orthonormal `directions` (point, direction) span the whitened model, which
    is refitted with each step, and `residual` (point,) is whitened and orthogonal to them. For the whitened
    step s, Δχ² = (s·residual)² / (s·s − |directionsᵀs|²), and each product is a cumulative sum.
    """

    def sum_from_each_point(values: np.ndarray) -> np.ndarray:
        return np.cumsum(values[::-1], axis=0)[::-1]

    squared_norm = sum_from_each_point(weight**2)
    unexplained = squared_norm - np.sum(sum_from_each_point(directions * weight[:, None]) ** 2, axis=1)
    return sum_from_each_point(residual * weight) ** 2 / np.maximum(unexplained, 1e-9 * squared_norm)
