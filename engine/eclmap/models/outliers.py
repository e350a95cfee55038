"""Robust scatter, and the detection of isolated outliers."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

CLIP_SIGMAS = 5.0
_ISOLATION_SIGMAS = 3.5  # from the median of five points, which up to two outliers do not move


def estimate_robust_sigma(values: np.ndarray) -> float:
    """Return the σ of normal `values` with mean 0, from their median absolute value."""
    return float(np.median(np.abs(values))) / 0.6745


def find_isolated_outliers(residual: np.ndarray) -> np.ndarray:
    """Return the mask of the whitened `residual` (point,) that are far from both 0 and their neighbors."""
    local_median = np.median(sliding_window_view(np.pad(residual, 2, mode="reflect"), 5), axis=1)
    # For few points, the root mean square of the inliers is more stable than a median.
    inliers = residual[np.abs(residual) <= CLIP_SIGMAS * estimate_robust_sigma(residual)]
    sigma = max(float(np.sqrt(np.mean(inliers**2))), estimate_robust_sigma(np.diff(residual)) / np.sqrt(2))
    # The peak of a run of deviant points differs from the run by less than the run differs from 0.
    is_isolated = np.abs(residual - local_median) > np.maximum(
        _ISOLATION_SIGMAS * sigma, np.abs(local_median)
    )
    return (np.abs(residual) > CLIP_SIGMAS * sigma) & is_isolated
