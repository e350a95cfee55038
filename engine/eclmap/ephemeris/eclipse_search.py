"""Matched-filter search for a dip with the shape of the orbit's eclipse, at any time."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np

from eclmap.ephemeris.detrending import DETECTION_DELTA_CHI2, BaselineFit, SearchCurve, estimate_bin_noise
from eclmap.geometry.contacts import compute_contacts
from eclmap.geometry.design import design_matrix
from eclmap.geometry.orbit import Orbit

TRANSIT_DEPTH_RANGE = (0.7, 1.6)  # in units of rp_rs²; such an eclipse needs a planet as hot as its star
_MAX_CHUNK_BINS = 700  # the search time is quadratic in the bin count
_MIN_EDGE_SIGMAS = 4.0
_MIN_CURVATURE_SIGMAS = 4.0
_MIN_BINS = 12
MIN_DEGREES_OF_FREEDOM = 8  # needed to estimate the noise
# Factors on the predicted duration, so that a catalogue's error is not detected as a shift.
_DURATION_SCALES = np.linspace(0.9, 1.1, 9)


@dataclass(frozen=True)
class Dip:
    """The best-fitting eclipse template in a `SearchCurve`."""

    centre: float  # days since the orbit's epoch
    depth: float  # fraction of the stellar flux
    delta_chi2: float  # relative to no dip
    delta_chi2_over_expected: float  # relative to the best dip near the expected time; 0 if it is that dip
    has_eclipse_shape: bool  # False for a jump or a drift


def iter_binned_chunks(orbit: Orbit, light_curve: SearchCurve) -> Iterator[SearchCurve]:
    """Yield `light_curve` in bins of a quarter ingress, split at long gaps and into bounded chunks."""
    contacts = compute_contacts(orbit)
    binned = light_curve.bin_in_time(contacts.ingress_duration / 4)
    gaps = np.flatnonzero(np.diff(binned.time) > 2 * (contacts.fourth - contacts.first)) + 1
    max_span = min(_MAX_CHUNK_BINS * contacts.ingress_duration / 4, 2 * orbit.period)
    for start, stop in pairwise([0, *gaps, len(binned.time)]):
        chunk_count = int(np.ptp(binned.time[start:stop]) / max_span) + 1
        yield from map(binned.select_rows, np.array_split(np.arange(start, stop), chunk_count))


def find_dip(orbit: Orbit, light_curve: SearchCurve, expected_time: float) -> Dip | None:
    """Return the best dip in `light_curve` over a flexible baseline, or None if there are too few bins.

    The dip and `expected_time` (days since the epoch) repeat with the period. A dip is near `expected_time`
    within half an ingress, which is the largest shift that a hotspot causes, plus half an exposure.
    """
    time = light_curve.time
    contacts = compute_contacts(orbit)
    if len(time) < _MIN_BINS:
        return None
    # The polynomial must follow a phase curve.
    degree = 3 + int(10 * min(np.ptp(time) / orbit.period, 4))
    baseline = BaselineFit(light_curve, degree)
    degrees_of_freedom = baseline.degrees_of_freedom - 2
    if degrees_of_freedom < MIN_DEGREES_OF_FREEDOM:
        return None

    def build_templates(centres: np.ndarray, duration_scale: float = 1.0) -> np.ndarray:
        return compute_eclipse_template(
            orbit, wrap_to_period(orbit, time - centres[:, None]) / duration_scale
        )

    step = contacts.ingress_duration / 4
    middle = (time[0] + time[-1]) / 2
    search_radius = min(np.ptp(time) / 2 + contacts.fourth, orbit.period / 2)
    centres = np.arange(middle - search_radius, middle + search_radius, step)
    _, rss_reductions = baseline.fit_templates(build_templates(centres))
    centres = centres[np.argmax(rss_reductions)] + np.linspace(-step, step, 33)
    depths, rss_reductions = baseline.fit_templates(build_templates(centres))
    best = np.argmax(rss_reductions)
    centre = float(centres[best])
    depth = float(depths[best])
    template = build_templates(centres[best : best + 1])[0]
    noise = estimate_bin_noise(
        baseline.residuals - depth * baseline.detrend_curves(template), degrees_of_freedom
    )
    # A transit's limb darkening would count as red noise, and the baseline would absorb part of its depth.
    curvature = template * (wrap_to_period(orbit, time - centre) / contacts.fourth) ** 2
    shapes = np.array([template, curvature])
    detrended = baseline.detrend_curves(shapes)
    amplitudes = np.linalg.lstsq(detrended.T, baseline.residuals)[0]
    residuals = baseline.residuals - amplitudes @ detrended
    darkened_noise = estimate_bin_noise(residuals, degrees_of_freedom - 1)
    darkened_depth = float(amplitudes @ shapes @ template / (template @ template + 1e-6))
    darkened_reduction = baseline.rss - float(residuals @ residuals)
    is_darkened = darkened_reduction - rss_reductions[best] > (_MIN_CURVATURE_SIGMAS * darkened_noise) ** 2
    if amplitudes[1] < 0 and is_darkened and has_transit_depth(orbit, darkened_depth):
        depth = darkened_depth
        noise = darkened_noise
    delta_chi2 = float(rss_reductions[best] / noise**2)
    delta_chi2_over_expected = 0.0
    tolerance = (contacts.ingress_duration + light_curve.max_exposure) / 2
    if abs(wrap_to_period(orbit, centre - expected_time)) > tolerance:
        near_centres = expected_time + np.linspace(-tolerance, tolerance, 33)
        fits = (baseline.fit_templates(build_templates(near_centres, scale)) for scale in _DURATION_SCALES)
        delta_chi2_over_expected = delta_chi2 - max(reductions.max() for _, reductions in fits) / noise**2
    offsets = time - centre
    if offsets[0] < contacts.first and offsets[-1] > contacts.fourth:
        single_eclipse = compute_eclipse_template(orbit, offsets)
        edge_templates = np.where([offsets < 0, offsets > 0], single_eclipse, single_eclipse.min())
        flux = baseline.residuals - depth * baseline.detrend_curves(template - single_eclipse)
        has_eclipse_shape = has_ingress_and_egress(baseline, edge_templates, flux, noise)
    else:
        # A single edge must lie well inside the data and, unlike a jump, last for an ingress.
        margin = 3 * contacts.ingress_duration
        has_ingress = offsets[0] < contacts.first - margin and offsets[-1] > contacts.second + margin
        has_egress = offsets[0] < contacts.third - margin and offsets[-1] > contacts.fourth + margin
        # A jump within a bin raises that bin by a fraction of the jump's amplitude.
        jump_positions = np.arange(0, len(time), 0.125)[:, None]
        jumps = np.clip(np.arange(len(time)) - jump_positions, 0, 1) * (-1.0 if has_ingress else 1.0)
        is_better_than_jump = (
            delta_chi2 - baseline.fit_templates(jumps)[1].max() / noise**2 > DETECTION_DELTA_CHI2
        )
        has_eclipse_shape = bool(
            (has_ingress or has_egress) and is_better_than_jump and delta_chi2 > 4 * DETECTION_DELTA_CHI2
        )
    return Dip(centre, depth, delta_chi2, float(delta_chi2_over_expected), has_eclipse_shape)


def has_transit_depth(orbit: Orbit, depth: float) -> bool:
    """Return whether `depth`, a fraction of the stellar flux, is that of the transit of `orbit`."""
    return TRANSIT_DEPTH_RANGE[0] < depth / orbit.rp_rs**2 < TRANSIT_DEPTH_RANGE[1]


def has_ingress_and_egress(
    baseline: BaselineFit, edge_templates: np.ndarray, flux: np.ndarray, noise: float
) -> bool:
    """Return whether both edges of a dip are significant and of similar depth; a jump has only one.

    `edge_templates` (2, bin) are the ingress and the egress. `flux` (bin,) is detrended by `baseline`, and
    has a σ of `noise`.
    """
    edges = baseline.detrend_curves(edge_templates)
    covariance = np.linalg.inv(edges @ edges.T + 1e-6 * np.eye(2))
    amplitudes = covariance @ edges @ flux
    is_significant = amplitudes > _MIN_EDGE_SIGMAS * noise * np.sqrt(np.diag(covariance))
    return bool(is_significant.all() and amplitudes.min() > 0.4 * amplitudes.max())


def compute_eclipse_template(orbit: Orbit, days_from_centre: np.ndarray) -> np.ndarray:
    """Return a uniform disc's eclipse at `days_from_centre`: 0 outside eclipse and −1 in totality."""
    return -np.interp(days_from_centre, *_tabulate_occultation(orbit))


def wrap_to_period(orbit: Orbit, days: Any) -> Any:
    """Return `days` minus the nearest multiple of `orbit.period`."""
    return days - orbit.period * np.round(days / orbit.period)


@lru_cache(maxsize=4)
def _tabulate_occultation(orbit: Orbit) -> tuple[np.ndarray, np.ndarray]:
    """Return days from mid-eclipse, and the occulted fraction of a uniform disc at each."""
    contacts = compute_contacts(orbit)
    days_from_centre = np.r_[
        np.linspace(contacts.first, contacts.second, 17), np.linspace(contacts.third, contacts.fourth, 17)
    ]
    return days_from_centre, 1 - design_matrix(orbit, orbit.mid_eclipse + days_from_centre, 0)[:, 0]
