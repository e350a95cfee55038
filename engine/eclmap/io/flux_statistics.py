"""Sums and scatter of raw flux."""

import numpy as np


def sum_pixels(flux: np.ndarray, error: np.ndarray | None) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the sum of `flux` (pixel, time) over pixels, and of `error` in quadrature.

    At a time with missing pixels, both are divided by the flux fraction of the present pixels, or are NaN if
    that is below 0.5. This assumes one eclipse depth for all pixels; `observation.missing_values` does not.
    """
    if len(flux) == 1:
        return flux[0], None if error is None else error[0]
    present = np.isfinite(flux)
    values = np.where(present, flux, 0.0)
    present_fraction = _compute_present_fraction(values, present)
    scale = np.divide(
        1.0, present_fraction, out=np.full(len(present_fraction), np.nan), where=present_fraction >= 0.5
    )
    total_error = None if error is None else np.sqrt(np.square(error).sum(axis=0, where=present)) * scale
    return values.sum(axis=0) * scale, total_error


def _compute_present_fraction(values: np.ndarray, present: np.ndarray) -> np.ndarray:
    has_data = present.any(axis=1)
    is_complete = present[has_data].all(axis=0) & has_data.any()
    if (is_complete | ~present.any(axis=0)).all():
        return is_complete.astype(float)
    fractions = estimate_flux_fractions(values, present)
    return np.where(
        is_complete, 1.0, np.einsum("p,pt->t", fractions, present.astype(np.float32), dtype=float)
    )


def estimate_flux_fractions(values: np.ndarray, present: np.ndarray) -> np.ndarray:
    """Return each pixel's fraction of the total flux. `values` (pixel, time) is 0 where not `present`."""
    counts = present.sum(axis=1)
    levels = values.sum(axis=1) / np.maximum(counts, 1)
    if levels.sum() <= 0:  # fractions are undefined without the stellar flux, so use equal weights
        return np.asarray((counts > 0) / np.count_nonzero(counts))
    # A pixel that is missing through the eclipse has a biased mean, so fit values = levels × curve.
    total = values.sum(axis=0)
    weight = present.astype(np.float32)
    for _ in range(6):
        present_level = np.einsum("p,pt->t", levels, weight, dtype=float)
        curve = np.divide(total, present_level, out=np.zeros(len(present_level)), where=present_level > 0)
        curve_sum = np.einsum("t,pt->p", curve, weight, dtype=float)
        levels = np.divide(values.sum(axis=1), curve_sum, out=levels, where=curve_sum > 0.5 * counts)
    return np.asarray(levels / levels.sum())


def estimate_point_scatter(values: np.ndarray) -> float:
    """Return the white-noise σ of `values`, from first differences, which remove a slow signal."""
    return float(np.median(np.abs(np.diff(values)))) / 0.954 if len(values) > 1 else 0.0
