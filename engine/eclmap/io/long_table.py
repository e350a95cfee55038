"""Long-format tables, with one row per time and wavelength, as Eureka!'s stage 5 writes them."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from eclmap.errors import InputError
from eclmap.geometry.orbit import SECONDS_PER_DAY
from eclmap.io.light_curves import LightCurves, compute_pixel_edges
from eclmap.io.limits import BAND_TOLERANCE, MAX_VISITS_PER_FILE, WAVELENGTH_TOLERANCE, check_file_size

_MAX_SHIFT_STEP_FRACTION = 1 / 3  # with a larger shift, the adjacent channel is nearly as close
# Two detectors' times of one integration differ by less than both of these.
_TIME_TOLERANCE_SECONDS = 1.0
_TIME_TOLERANCE_STEP_FRACTION = 0.1


def unstack_channels(
    path: Path, curves: LightCurves, row_wavelengths: np.ndarray, edges: np.ndarray | None
) -> LightCurves:
    """Pivot the long-format `curves` to one channel per wavelength and one row per time.

    `row_wavelengths` (row,) and `edges` (row, 2) are in microns.
    """
    centres, first_rows, wavelength_indices = np.unique(
        row_wavelengths, return_index=True, return_inverse=True
    )
    edges = None if edges is None else edges[first_rows]
    if len(centres) == 1:
        return replace(curves, edges=compute_pixel_edges(centres) if edges is None else edges)
    if missing_count := np.isnan(row_wavelengths).sum():
        raise InputError(f"{path}: {missing_count:,} row(s) have no wavelength. Complete or remove them.")
    channels = _assign_channels(
        centres, edges, _compute_time_spans(curves.time, wavelength_indices, len(centres))
    )
    channel_starts = np.unique(channels, return_index=True)[1]
    edges = compute_pixel_edges(centres[channel_starts]) if edges is None else edges[channel_starts]
    row_channels = channels[wavelength_indices]
    has_time = np.isfinite(curves.time)
    remarks = list(curves.remarks)
    # Detectors that each have their own regressors need their own rows.
    for time in (_match_integration_times(curves.time, row_channels), curves.time):
        times, time_indices = np.unique(time, return_inverse=True)
        if (regressors := _collect_regressors(curves, time_indices, len(times))) is not None:
            break
    else:
        raise InputError(
            f"{path}: a regressor differs between wavelengths. Use ones that depend on time alone."
        )
    check_file_size(path, len(channel_starts), len(times))

    def pivot_values(values: np.ndarray) -> np.ndarray:
        grid = np.full((len(channel_starts), len(times)), np.nan)
        grid[row_channels, time_indices] = values[0]
        stored = grid[row_channels, time_indices]
        if (
            is_conflict := has_time & (stored != values[0]) & ~(np.isnan(stored) & np.isnan(values[0]))
        ).any():
            raise InputError(
                f"{path}: a time is repeated at one wavelength with different values, first at "
                f"{curves.time[is_conflict][0]} and {row_wavelengths[is_conflict][0]:g} µm. Keep one row for "
                "each pair."
            )
        return grid

    if duplicate_count := has_time.sum() - np.count_nonzero(
        np.bincount((row_channels * len(times) + time_indices)[has_time])
    ):
        remarks.append(f"{duplicate_count:,} row(s) that repeat another exactly are dropped.")
    if max_time_shift := np.max(curves.time[has_time] - time[has_time], initial=0.0):
        remarks.append(
            f"its wavelengths' times differ by up to {max_time_shift * SECONDS_PER_DAY:.2g} s, and are taken "
            "as the same integrations."
        )
    if len(channel_starts) < len(centres):
        remarks.append(
            f"its {len(centres):,} wavelengths are read as {len(channel_starts):,} channel(s), since they "
            "only shift a little from one time to another."
        )
    flagged = None if curves.flagged is None else np.bincount(time_indices, curves.flagged) > 0
    dilution = (
        None
        if curves.dilution is None
        else np.bincount(time_indices, curves.dilution) / np.bincount(time_indices)
    )
    return replace(
        curves,
        flagged=flagged,
        dilution=dilution,
        time=times,
        flux=pivot_values(curves.flux),
        error=None if curves.error is None else pivot_values(curves.error),
        regressors=regressors,
        housekeeping={
            name: _average_by_time(values, time_indices) for name, values in curves.housekeeping.items()
        },
        edges=edges,
        remarks=tuple(remarks),
    )


def _average_by_time(values: np.ndarray, time_indices: np.ndarray) -> np.ndarray:
    """Return (time,) the mean of the finite `values` (row,) at each time index, or NaN if there is none."""
    is_finite = np.isfinite(values)
    counts = np.bincount(time_indices, is_finite)
    return np.bincount(time_indices, np.where(is_finite, values, 0.0)) / np.where(counts, counts, np.nan)


def _match_integration_times(time: np.ndarray, row_channels: np.ndarray) -> np.ndarray:
    """Return `time` (row,), with the times of one integration in all channels set to their minimum."""
    finite_rows = np.flatnonzero(np.isfinite(time))
    order = finite_rows[np.lexsort((time[finite_rows], row_channels[finite_rows]))]
    steps = np.diff(time[order])[np.diff(row_channels[order]) == 0]
    if not steps.any():
        return time
    tolerance = min(
        _TIME_TOLERANCE_SECONDS / SECONDS_PER_DAY, _TIME_TOLERANCE_STEP_FRACTION * steps[steps > 0].min()
    )
    times = np.unique(time[finite_rows])
    starts = times[np.r_[True, np.diff(times) > tolerance]]
    earliest = starts[np.searchsorted(starts, time[finite_rows], side="right") - 1]
    matched = time.copy()
    matched[finite_rows] = np.where(time[finite_rows] - earliest <= tolerance, earliest, time[finite_rows])
    return matched


def _collect_regressors(curves: LightCurves, time_indices: np.ndarray, time_count: int) -> np.ndarray | None:
    """Return the regressors (time, regressor), or None if rows with the same time index disagree."""
    regressors = np.full((time_count, curves.regressors.shape[1]), np.nan)
    is_finite = np.isfinite(curves.regressors).all(axis=1) & np.isfinite(curves.time)
    regressors[time_indices[is_finite]] = curves.regressors[is_finite]
    return None if (regressors[time_indices[is_finite]] != curves.regressors[is_finite]).any() else regressors


def _compute_time_spans(
    time: np.ndarray, wavelength_indices: np.ndarray, wavelength_count: int
) -> np.ndarray:
    """Return the first and last observed time of each wavelength, shaped (wavelength, 2)."""
    spans = np.full((wavelength_count, 2), [np.inf, -np.inf])
    np.fmin.at(spans[:, 0], wavelength_indices, time)
    np.fmax.at(spans[:, 1], wavelength_indices, time)
    return spans


def _compute_wavelength_steps(centres: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """Return the distance from each of `centres` to the nearest one whose time span overlaps its own."""
    steps = np.full(len(centres), np.inf)
    # Between two neighbours lies at most about one wavelength of each other visit.
    for lag in range(1, min(len(centres), MAX_VISITS_PER_FILE + 1)):
        overlaps = (spans[lag:, 0] <= spans[:-lag, 1]) & (spans[:-lag, 0] <= spans[lag:, 1])
        gaps = np.where(overlaps, centres[lag:] - centres[:-lag], np.inf)
        steps[lag:] = np.minimum(steps[lag:], gaps)
        steps[:-lag] = np.minimum(steps[:-lag], gaps)
    return steps


def _assign_channels(centres: np.ndarray, edges: np.ndarray | None, spans: np.ndarray) -> np.ndarray:
    """Return the channel index of each of `centres`. Close wavelengths with disjoint `spans` share one."""
    channels = np.zeros(len(centres), dtype=int)
    first_index = 0
    max_shift = np.minimum(
        WAVELENGTH_TOLERANCE * centres, _MAX_SHIFT_STEP_FRACTION * _compute_wavelength_steps(centres, spans)
    )
    for index in range(1, len(centres)):
        if edges is None:
            is_close = centres[index] - centres[first_index] <= min(max_shift[first_index], max_shift[index])
        else:
            is_close = np.abs(edges[index] - edges[first_index]).max() <= BAND_TOLERANCE * np.ptp(
                edges[first_index]
            )
        start, end = spans[index]
        channel_spans = spans[first_index:index]
        if not is_close or ((channel_spans[:, 0] <= end) & (start <= channel_spans[:, 1])).any():
            first_index = index
        channels[index] = channels[index - 1] + (first_index == index)
    return channels
