"""Summing channels that have missing values, without changing the band from one time to another.

Channels differ in depth, so scaling up those that are present would distort the eclipse. Short gaps are
interpolated. A long gap excludes either its channel or its rows.
"""

from dataclasses import dataclass

import numpy as np

from eclmap.geometry.contacts import ECLIPSE_REGION_INDICES, compute_contacts
from eclmap.geometry.orbit import Orbit
from eclmap.io.flux_statistics import estimate_flux_fractions, sum_pixels

MIN_FLUX_FRACTION = 0.5  # of a bin, that a row must have in order to get a value
_MAX_GAP_INGRESSES = 0.25  # over which the ratio of two channels is linear in time
_MAX_GAP_CADENCES = 2.5
_INTERPOLATION_ITERATIONS = 4  # each reduces the bias by the missing fraction of the flux


@dataclass(frozen=True)
class VisitSampling:
    """The times, regions and mask of one visit's rows."""

    days_since_epoch: np.ndarray  # (row,) ascending
    region: np.ndarray  # (row,) index in REGIONS
    unmasked: np.ndarray  # (row,)
    orbit: Orbit

    def find_long_gaps(self, present: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return (channel, row) the missing values that cannot be interpolated, among the indices `rows`."""
        time = self.days_since_epoch[rows]
        cadence = float(np.median(np.diff(time))) if len(time) > 1 else 0.0
        max_duration = max(
            _MAX_GAP_INGRESSES * compute_contacts(self.orbit).ingress_duration, _MAX_GAP_CADENCES * cadence
        )
        in_long_gap = ~present[:, rows]
        for missing in (missing for missing in in_long_gap if missing.any() and not missing.all()):
            starts, ends = np.flatnonzero(np.diff(missing, prepend=False, append=False)).reshape(-1, 2).T
            is_long = time[ends - 1] - time[starts] + cadence > max_duration
            missing[missing.copy()] = np.repeat(is_long, ends - starts)
        return in_long_gap


def select_channels(flux: np.ndarray, sampling: VisitSampling) -> np.ndarray:
    """Return (channel,) which channels of `flux` (channel, row) to sum, so that least information is lost."""
    present = np.isfinite(flux) & sampling.unmasked
    if not present.any():
        return np.asarray(np.isfinite(flux).any(axis=1))
    selected = present.any(axis=1)
    rows = np.flatnonzero(present.any(axis=0))
    if present[np.ix_(selected, rows)].all():
        return np.asarray(selected)
    fractions = estimate_flux_fractions(np.where(present, flux, 0.0), present)
    weights = np.maximum(fractions[selected], 1e-9)
    in_long_gap = sampling.find_long_gaps(present[selected], rows)
    selected[np.flatnonzero(selected)] = _choose_channels(in_long_gap, weights, sampling.region[rows])
    # A channel may have values only in rows that hold too little of the flux to be used.
    has_value = np.isfinite(sum_pixels(np.where(present, flux, np.nan)[selected], None)[0])
    contributes = selected & (present & has_value).any(axis=1)
    return np.asarray(contributes if contributes.any() else selected)


def sum_channels(
    flux: np.ndarray, error: np.ndarray | None, sampling: VisitSampling
) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the sum of all channels of `flux` (channel, row), and its error. Rows in a long gap are NaN."""
    present = np.isfinite(flux)
    if (present.all(axis=0) | ~present.any(axis=0)).all():
        return flux.sum(axis=0), None if error is None else np.sqrt(np.square(error).sum(axis=0))
    # Masked rows keep this estimate, which is only plotted.
    total, total_error = sum_pixels(flux, error)
    rows = np.flatnonzero(present.any(axis=0) & sampling.unmasked)
    if not len(rows):
        return total, total_error
    values = np.where(present, flux, 0.0)[:, rows]
    fractions = estimate_flux_fractions(values, present[:, rows])
    present_fraction = fractions @ present[:, rows]
    is_valid = (present_fraction >= MIN_FLUX_FRACTION) & ~sampling.find_long_gaps(present, rows).any(axis=0)
    valid_rows = rows[is_valid]
    total[rows] = np.nan
    total[valid_rows] = _interpolate_total(
        sampling.days_since_epoch[valid_rows], values[:, is_valid], present[:, valid_rows], fractions
    )
    if error is not None and total_error is not None:
        variance = np.square(error[:, valid_rows]).sum(axis=0, where=present[:, valid_rows])
        total_error[rows] = np.nan
        total_error[valid_rows] = np.sqrt(variance) / present_fraction[is_valid]
    return total, total_error


def _choose_channels(in_long_gap: np.ndarray, weights: np.ndarray, region: np.ndarray) -> np.ndarray:
    """Return (channel,) the subset that maximises its flux times its coverage of eclipse and baseline.

    Channels with the same gaps, such as one detector's, are excluded together, in order of the rows that
    they exclude per unit of flux `weights`. A row is covered if no remaining channel is `in_long_gap` there.
    """
    packed = np.packbits(in_long_gap, axis=1)
    _, first_indices, group_index = np.unique(packed, axis=0, return_index=True, return_inverse=True)
    gaps = in_long_gap[first_indices]
    group_weights = np.bincount(group_index, weights)
    eclipse_rows = [region == index for index in ECLIPSE_REGION_INDICES if index in region]
    # Ingress, totality and egress have equal weight, regardless of their row counts.
    eclipse_weight = sum((rows / rows.sum() for rows in eclipse_rows), np.zeros(len(region)))
    baseline_weight = (eclipse_weight == 0).astype(float)
    row_weights = [weight / weight.sum() for weight in (eclipse_weight, baseline_weight) if weight.any()]
    order = np.argsort(-(gaps @ sum(row_weights)) / group_weights, kind="stable")
    # Row k is for the subset without the first k groups in `order`.
    is_covered = ~np.logical_or.accumulate(gaps[order[::-1]], axis=0)[::-1]
    remaining_weight = np.cumsum(group_weights[order[::-1]])[::-1]
    scores = remaining_weight * np.prod([is_covered @ weight + 1e-6 for weight in row_weights], axis=0)
    return np.isin(group_index, order[np.argmax(scores) :])


def _interpolate_total(
    time: np.ndarray, values: np.ndarray, present: np.ndarray, fractions: np.ndarray
) -> np.ndarray:
    """Return (row,) the total T, where a missing value is fraction × T plus an interpolated residual.

    The first term is the common mode, at any frequency. The second is the channel-specific signal.
    """
    present_sum = values.sum(axis=0)
    present_fraction = fractions @ present
    total = present_sum / present_fraction
    incomplete_channels = np.flatnonzero(~present.all(axis=1) & present.any(axis=1))
    for _ in range(_INTERPOLATION_ITERATIONS):
        residual_sum = np.zeros(len(time))
        for channel in incomplete_channels:
            is_present = present[channel]
            residual = values[channel, is_present] - fractions[channel] * total[is_present]
            residual_sum[~is_present] += np.interp(time[~is_present], time[is_present], residual)
        total = (present_sum + residual_sum) / present_fraction
    return np.asarray(total)
