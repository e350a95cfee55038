"""Sorting and deduplication of a file's rows, and marking of unusable values."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from eclmap.errors import InputError
from eclmap.io.light_curves import LightCurves

_MIN_TIME_MARGIN = 1.0  # days outside the unflagged rows' span within which a flagged row's time is valid


def apply_flags(curves: LightCurves, use_flags: bool) -> LightCurves:
    """Return `curves` with a `flagged` array, and with NaN for every value of a flagged row but its time.

    The time is NaN too if it repeats another row's or lies far from all unflagged rows. If `use_flags` is
    false, no row is flagged.
    """
    flagged = curves.flagged
    if flagged is None or not flagged.any():
        return replace(curves, flagged=np.zeros(len(curves.time), dtype=bool))
    if not use_flags:
        message = f"{flagged.sum():,} row(s) that it flags as bad are kept, since flags = false."
        return replace(curves, flagged=np.zeros_like(flagged), remarks=(*curves.remarks, message))
    time = curves.time
    valid_times = time[~flagged & np.isfinite(time)]
    if len(valid_times):
        margin = max(_MIN_TIME_MARGIN, np.ptp(valid_times))
        is_far = (time < valid_times.min() - margin) | (time > valid_times.max() + margin)
        time = np.where(flagged & (is_far | np.isin(time, valid_times)), np.nan, time)
    message = f"{flagged.sum():,} row(s) that it flags as bad are not used. flags = false keeps them."
    return replace(
        curves,
        time=time,
        flux=np.where(flagged, np.nan, curves.flux),
        error=None if curves.error is None else np.where(flagged, np.nan, curves.error),
        regressors=np.where(flagged[:, None], np.nan, curves.regressors),
        dilution=None if curves.dilution is None else np.where(flagged, np.nan, curves.dilution),
        remarks=(*curves.remarks, message),
    )


def normalize_rows(path: Path, curves: LightCurves) -> LightCurves:
    """Return `curves` sorted by time and deduplicated, with NaN flux and error where either is unusable."""
    remarks = list(curves.remarks)
    timed_rows = np.flatnonzero(np.isfinite(curves.time))
    if not len(timed_rows) or not len(curves.flux):
        raise InputError(f"{path} has no row with a time and a flux. Check that it is the right file.")
    if untimed_count := len(curves.time) - len(timed_rows):
        remarks.append(f"{untimed_count:,} row(s) without a time are dropped.")
    rows = _drop_duplicate_rows(path, curves, timed_rows[np.argsort(curves.time[timed_rows], kind="stable")])
    if duplicate_count := len(timed_rows) - len(rows):
        remarks.append(f"{duplicate_count:,} row(s) that repeat another exactly are dropped.")
    flux = curves.flux.take(rows, axis=1)
    regressors = curves.regressors[rows]
    error = None if curves.error is None else curves.error.take(rows, axis=1)
    invalid_by_reason = {"no flux": ~np.isfinite(flux)}
    flagged = np.zeros(len(rows), dtype=bool) if curves.flagged is None else curves.flagged[rows]
    if invalid_by_reason["no flux"].all() and flagged.any():
        raise InputError(
            f"{path} has no usable flux outside the {flagged.sum():,} row(s) that it flags as bad. "
            "Set flags = false in its [[visit]] to keep them."
        )
    if invalid_by_reason["no flux"].all():
        raise InputError(f"{path} has no usable flux: every value is missing or masked. Check the file.")
    if error is None:
        remarks.append("no errors are given, so all points get the same one, from their scatter.")
    else:
        invalid_by_reason["a missing, zero or negative error"] = ~(np.isfinite(error) & (error > 0))
    invalid_by_reason["a missing regressor"] = ~np.isfinite(regressors).all(axis=1)
    unusable = np.tile(flagged, (len(flux), 1))
    for reason, is_invalid in invalid_by_reason.items():
        if count := np.count_nonzero(is_invalid & ~unusable):
            remarks.append(f"{count:,} {'row' if len(flux) == 1 else 'value'}(s) with {reason} are not used.")
        unusable |= is_invalid
        if unusable.all():
            remedy = "Remove it from regressors" if "regressor" in reason else 'Set columns = { error = "" }'
            raise InputError(f"{path}: every flux has {reason}. {remedy}, or correct the file.")
    flux[unusable] = np.nan
    if duplicate_count := _count_duplicate_channels(flux):
        remarks.append(
            f"{duplicate_count:,} of its {len(flux):,} channels are identical to another, so they make "
            "no spectrum and are not separate measurements. Check the step that wrote them."
        )
    if error is not None:
        error[unusable] = np.nan
    return replace(
        curves,
        time=curves.time[rows],
        flux=flux,
        error=error,
        regressors=regressors,
        remarks=tuple(remarks),
        flagged=flagged,
        dilution=None if curves.dilution is None else curves.dilution[rows],
        housekeeping={name: values[rows] for name, values in curves.housekeeping.items()},
    )


def _count_duplicate_channels(flux: np.ndarray) -> int:
    hashes = [hash(channel.tobytes()) for channel in flux if np.isfinite(channel).any()]
    return len(hashes) - len(set(hashes))


def _drop_duplicate_rows(path: Path, curves: LightCurves, rows: np.ndarray) -> np.ndarray:
    """Return the time-sorted `rows` without exact duplicates. Raise InputError for conflicting values."""
    repeated = np.flatnonzero(np.diff(curves.time[rows]) == 0)
    is_duplicate = np.ones(len(repeated), dtype=bool)
    for values in (curves.flux, curves.flux if curves.error is None else curves.error, curves.regressors.T):
        first = values[:, rows[repeated]]
        second = values[:, rows[repeated + 1]]
        is_duplicate &= ((first == second) | (np.isnan(first) & np.isnan(second))).all(axis=0)
    if not is_duplicate.all():
        conflicting_times = curves.time[rows[repeated[~is_duplicate]]]
        raise InputError(
            f"{path}: {len(conflicting_times):,} time(s) are repeated with different values, the first at "
            f"{float(conflicting_times[0])}. If the times were rounded, save them with at least 6 decimals. "
            "If the rows are several channels, add a wavelength column."
        )
    return np.delete(rows, repeated + 1)
