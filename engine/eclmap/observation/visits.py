"""Splitting of one time series into visits at its long gaps."""

from bisect import bisect
from itertools import pairwise

import numpy as np

from eclmap.geometry.contacts import REGIONS, compute_contacts
from eclmap.geometry.orbit import Orbit
from eclmap.io.limits import MAX_VISITS_PER_FILE, MIN_POINTS
from eclmap.observation.white_light import estimate_white_light

# Longer than the gaps within a visit: Earth occultations, a change of exposure, a short downlink.
MIN_VISIT_GAP_DAYS = 0.25
_MIN_GAP_CADENCES = 10  # a shorter gap is only slow sampling


def split_visits(
    orbit: Orbit, days_since_epoch: np.ndarray, flux: np.ndarray, region: np.ndarray
) -> tuple[list[slice], list[str]]:
    """Return the row slice of each visit in `flux` (channel, row), and remarks.

    `days_since_epoch` (row,) is sorted. The study's mask is ignored, so that masking never renumbers the
    visits.
    """
    usable = np.flatnonzero(np.isfinite(flux).any(axis=0))
    contacts = compute_contacts(orbit)
    gaps = np.diff(days_since_epoch[usable])
    cadence = float(np.median(gaps)) if len(gaps) else 0.0
    # A transit that was removed from a phase curve also leaves a gap.
    gap_threshold = max(
        MIN_VISIT_GAP_DAYS, 2 * (contacts.fourth - contacts.first), _MIN_GAP_CADENCES * cadence
    )
    fitted_counts = np.r_[0, np.cumsum(region[usable] != REGIONS.index("transit"))]
    cuts = _select_valid_cuts(np.flatnonzero(gaps > gap_threshold) + 1, gaps, fitted_counts)
    if not cuts:
        return [slice(0, len(days_since_epoch))], []
    message = (
        f"its gaps of over {24 * gap_threshold:.1f} hours divide it into {len(cuts) + 1} visits, each with "
        "its own level, systematics and error scale."
    )
    if len(cuts) >= MAX_VISITS_PER_FILE:
        message = (
            f"it has {len(cuts)} long gaps, and is divided into {MAX_VISITS_PER_FILE} visits at those "
            "where the level steps most. For other divisions, give each part as a file."
        )
        cuts = _select_largest_steps(cuts, estimate_white_light(flux)[usable])
    starts = np.searchsorted(
        days_since_epoch, days_since_epoch[usable[cuts]] - gaps[np.subtract(cuts, 1)] / 2
    )
    return [slice(start, end) for start, end in pairwise([0, *starts, len(days_since_epoch)])], [message]


def _select_valid_cuts(cuts: np.ndarray, gaps: np.ndarray, fitted_counts: np.ndarray) -> list[int]:
    """Return the `cuts`, tried from the longest gap down, that leave `MIN_POINTS` on both sides.

    A cut is the index of the first point after a gap. `fitted_counts` is the cumulative count of points
    outside transit.
    """
    bounds = [0, len(gaps) + 1]
    for cut in cuts[np.argsort(-gaps[cuts - 1], kind="stable")]:
        index = bisect(bounds, cut)
        if (
            min(
                fitted_counts[cut] - fitted_counts[bounds[index - 1]],
                fitted_counts[bounds[index]] - fitted_counts[cut],
            )
            >= MIN_POINTS
        ):
            bounds.insert(index, int(cut))
    return bounds[1:-1]


def _select_largest_steps(cuts: list[int], white_flux: np.ndarray) -> list[int]:
    """Return the `MAX_VISITS_PER_FILE - 1` `cuts` across which the median of `white_flux` changes most."""
    levels = [np.ma.median(np.ma.masked_invalid(part)) for part in np.split(white_flux, cuts)]
    steps = np.nan_to_num(np.abs(np.diff(np.ma.filled(np.ma.stack(levels), np.nan))))
    return sorted(cuts[index] for index in np.argsort(-steps, kind="stable")[: MAX_VISITS_PER_FILE - 1])
