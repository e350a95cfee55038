"""Level matching between the segments of a visit, when its files differ in flux scale."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from eclmap.io.flux_statistics import estimate_point_scatter
from eclmap.io.light_curves import LightCurves
from eclmap.observation.series import MAX_GAP_CADENCES
from eclmap.observation.white_light import estimate_white_light
from eclmap.study.schema import SEGMENT_STEP_PREFIX

_UNITY_TOLERANCE = 0.2  # standard errors: a level this close to 1 in every segment was normalized
_WINDOW_POINTS = 12  # on each side of a boundary
_MIN_WINDOW_POINTS = 5
_STEP_SIGMAS = 6.0  # more than an eclipse's contact or a ramp gives in the window


def add_segment_steps(
    curves: LightCurves, start_times: Sequence[float], unmasked: np.ndarray, jumps: Sequence[float]
) -> tuple[LightCurves, tuple[str, ...]]:
    """If the segments were scaled separately, match their levels and append a regressor for each step.

    `curves` is one visit, with the star in its flux. `start_times` has each segment's first time, and
    `unmasked` is (row,). A boundary with one of the stated `jumps` needs no regressor.
    Return the curves and the names of the new regressors.
    """
    if len(start_times) < 2:
        return curves, ()
    segment_index = np.searchsorted(start_times, curves.time, side="right") - 1
    white_flux = estimate_white_light(curves.flux)
    usable = unmasked & np.isfinite(white_flux)
    usable_rows = {
        index: np.flatnonzero(usable & (segment_index == index)) for index in np.unique(segment_index)
    }
    usable_rows = {index: rows for index, rows in usable_rows.items() if len(rows)}
    if len(usable_rows) < 2:
        return curves, ()
    boundaries = [_measure_step(curves.time, white_flux, *pair) for pair in pairwise(usable_rows.values())]
    is_normalized = _is_each_normalized([curves.flux[:, segment_index == index] for index in usable_rows])
    if not is_normalized and not any(is_step for _, is_step in boundaries):
        return curves, ()
    cause = (
        "each segment was normalised separately" if is_normalized else "the flux steps between its segments"
    )
    # The fit is linear in the steps, so they must be small. Whole segments' medians would flatten a transit.
    scale = np.ones(len(white_flux))
    steps = {}
    for ((_, before), (index, after)), (level_ratio, is_step) in zip(
        pairwise(usable_rows.items()), boundaries, strict=True
    ):
        if is_normalized or is_step:
            scale[segment_index >= index] /= level_ratio
            if not any(curves.time[before[-1]] < jump <= curves.time[after[0]] for jump in jumps):
                steps[f"{SEGMENT_STEP_PREFIX}{index + 1}"] = segment_index >= index
    message = (
        f"{cause}, so their levels are matched and a step is fitted between them, which widens the "
        "ranges. Segments on one flux scale avoid that."
    )
    return replace(
        curves,
        flux=curves.flux * scale,
        error=None if curves.error is None else curves.error * scale,
        regressors=np.column_stack([curves.regressors, *steps.values()]),
        remarks=(*curves.remarks, message),
    ), tuple(steps)


def _is_each_normalized(fluxes: Sequence[np.ndarray]) -> bool:
    """Return whether the median or mean of every flux (channel, row) is 1, more exactly than noise allows."""

    def is_normalized(curve: np.ndarray) -> bool:
        values = curve[np.isfinite(curve)]
        if not len(values):
            return False
        tolerance = _UNITY_TOLERANCE * estimate_point_scatter(values) / np.sqrt(len(values))
        return bool(min(abs(np.median(values) - 1), abs(values.mean() - 1)) <= tolerance)

    def is_segment_normalized(flux: np.ndarray) -> bool:
        channels = flux[np.isfinite(flux).any(axis=1)]
        if 2 * sum(map(is_normalized, channels)) > len(channels):
            return True
        white_flux = estimate_white_light(channels)
        return is_normalized(white_flux) or is_normalized(white_flux / len(channels))

    return all(map(is_segment_normalized, fluxes))


def _measure_step(
    time: np.ndarray, white_flux: np.ndarray, rows_before: np.ndarray, rows_after: np.ndarray
) -> tuple[float, bool]:
    """Return the level after a boundary over the level before it, and whether that step is significant.

    Between abutting segments, the step is fitted together with a quadratic through the boundary.
    """
    before = rows_before[-_WINDOW_POINTS:]
    after = rows_after[:_WINDOW_POINTS]
    rows = np.concatenate([before, after])
    intervals = np.diff(time[rows])
    is_contiguous = intervals[len(before) - 1] <= MAX_GAP_CADENCES * np.median(intervals)
    median_ratio = float(np.median(white_flux[after]) / np.median(white_flux[before]))
    if not is_contiguous or min(len(before), len(after)) < _MIN_WINDOW_POINTS:
        # Without a local fit, only a factor that no eclipse or transit gives is evidence.
        return median_ratio, not 0.9 < median_ratio < 1.1
    elapsed = (time[rows] - time[after[0]]) / np.ptp(time[rows])
    design = np.column_stack([elapsed >= 0, np.vander(elapsed, 3)])
    coefficients = np.linalg.lstsq(design, white_flux[rows])[0]
    residual_std = np.std(white_flux[rows] - design @ coefficients, ddof=design.shape[1])
    noise = max(
        residual_std,
        estimate_point_scatter(white_flux[rows_before]),
        estimate_point_scatter(white_flux[rows_after]),
    )
    step = coefficients[0]
    step_sigma = noise * np.sqrt(np.linalg.inv(design.T @ design)[0, 0])
    return float(1 + step / coefficients[-1]), bool(abs(step) > _STEP_SIGMAS * step_sigma)
