"""Whether a dip that contradicts the orbit is foreign, such as another planet's transit or eclipse.

It is if the planet's own eclipse is also there, at the predicted time. The pilot then fits the dip as a
transient. RSS is the residual sum of squares.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eclmap.ephemeris.detrending import DETECTION_DELTA_CHI2, BaselineFit, SearchCurve, estimate_bin_noise
from eclmap.ephemeris.eclipse_search import (
    MIN_DEGREES_OF_FREEDOM,
    TRANSIT_DEPTH_RANGE,
    compute_eclipse_template,
    wrap_to_period,
)
from eclmap.ephemeris.eclipse_shape import BIN_COUNT, build_edges, find_dip_span, scan_trapezoids
from eclmap.geometry.contacts import compute_contacts
from eclmap.geometry.orbit import Orbit
from eclmap.geometry.transit import compute_occulted_starlight

_MIN_ECLIPSE_SIGMAS = 4.0  # lower than a search needs, since the time and the shape are predicted
_MIN_EDGE_SIGMAS = 2.0
_HALF_WINDOW = 2.5  # about each eclipse, in its durations
_BASELINE_DEGREE = 2  # with the ramps, this follows a phase curve across the window
_MIN_DEPTH_RATIO = 2.5  # of a dip to the eclipse, beyond any variation between visits
_MIN_TRANSIT_DEPTH = 0.3  # in units of rp_rs², allowing for dilution and limb darkening
_TRANSIT_ITERATIONS = 4
_MAX_LOG_SCALE_STEP = 0.1
_DERIVATIVE_STEP_DAYS = 1e-5


@dataclass(frozen=True)
class ForeignDipClassifier:
    """Classifies dips in the visits' `light_curves`. `orbit` has its epoch at 0."""

    orbit: Orbit
    light_curves: list[SearchCurve]

    def is_foreign(self, light_curve: SearchCurve, centre: float, depth: float) -> bool:
        """Return whether the dip of `depth` in `light_curve` is neither the eclipse nor the transit.

        `centre` is in days since the epoch, and may be off by one period.
        """
        orbit = self.orbit
        nearby = _select_window(light_curve, centre, 1.5 * orbit.period)
        if not len(nearby.time):
            return False
        if depth > _MIN_TRANSIT_DEPTH * orbit.rp_rs**2 and _is_transit_missing(orbit, nearby):
            return False
        middle = float(np.mean(find_dip_span(orbit, nearby, centre)))
        return (
            _has_eclipse_beside_dip(orbit, nearby, middle) or depth > _MIN_DEPTH_RATIO * self._eclipse_depth
        )

    @cached_property
    def _eclipse_depth(self) -> float:
        """The depth of all predicted eclipses together, or infinity if they are not detected."""
        orbit = self.orbit
        depths = []
        precisions = []
        for light_curve in self.light_curves:
            for cycle in np.unique(np.round((light_curve.time - orbit.mid_eclipse) / orbit.period)):
                mid_eclipse = orbit.mid_eclipse + cycle * orbit.period
                if (bins := _bin_about_eclipse(orbit, light_curve, mid_eclipse)) is not None:
                    template = compute_eclipse_template(orbit, bins.time - mid_eclipse)
                    depth, sigma = _fit_amplitude(BaselineFit(bins, _BASELINE_DEGREE), template)
                    depths.append(depth)
                    precisions.append(sigma**-2)
        if len(depths) < 2:
            return np.inf
        # The most significant window may hold the dip itself, so it is no evidence for the eclipse.
        kept = np.argsort(np.multiply(depths, np.sqrt(precisions)))[:-1]
        values = np.array(depths)[kept]
        weights = np.array(precisions)[kept]
        if values @ weights < _MIN_ECLIPSE_SIGMAS * np.sqrt(weights.sum()):
            return np.inf
        # A wrong period displaces most eclipses and lowers the mean, but not the deepest.
        return max(values @ weights / weights.sum(), np.max(depths - 3 / np.sqrt(precisions)))


def _select_window(light_curve: SearchCurve, centre: float, half_span: float) -> SearchCurve:
    """Return the points within `half_span` days of `centre`."""
    start, stop = np.searchsorted(light_curve.time, [centre - half_span, centre + half_span])
    return light_curve.select_rows(np.arange(start, stop))


def _bin_about_eclipse(orbit: Orbit, light_curve: SearchCurve, mid_eclipse: float) -> SearchCurve | None:
    """Return the bins about the eclipse at `mid_eclipse`, outside transit, or None if they cannot show it."""
    contacts = compute_contacts(orbit)
    half_span = min(
        _HALF_WINDOW * (contacts.fourth - contacts.first),
        min(contacts.transit_start, -contacts.transit_end) - contacts.ingress_duration,
    )
    window = _select_window(light_curve, mid_eclipse, half_span)
    in_eclipse = np.abs(window.time - mid_eclipse) < contacts.fourth
    if in_eclipse.all() or not in_eclipse.any():
        return None
    bins = window.bin_in_time(float(np.ptp(window.time)) / BIN_COUNT)
    return bins if BaselineFit(bins, _BASELINE_DEGREE).degrees_of_freedom > MIN_DEGREES_OF_FREEDOM else None


def _fit_amplitude(baseline: BaselineFit, template: np.ndarray) -> tuple[float, float]:
    """Return the amplitude of `template` (bin,), fitted with `baseline`, and its σ allowing for red noise."""
    detrended = baseline.detrend_curves(template)
    squared_norm = float(detrended @ detrended) + 1e-6
    amplitude = float(detrended @ baseline.residuals) / squared_norm
    degrees_of_freedom = max(baseline.degrees_of_freedom - 1, 1)
    noise = estimate_bin_noise(baseline.residuals - amplitude * detrended, degrees_of_freedom)
    return amplitude, noise / np.sqrt(squared_norm)


def _is_transit_missing(orbit: Orbit, light_curve: SearchCurve) -> bool:
    """Return whether `light_curve` covers the middle of a predicted transit, and has no dip there."""
    contacts = compute_contacts(orbit)
    duration = orbit.period - contacts.transit_start + contacts.transit_end
    in_core = np.abs(wrap_to_period(orbit, light_curve.time - orbit.mid_transit)) < duration / 4
    if not in_core.any() or in_core.all():
        return False
    deficit = np.median(light_curve.flux[~in_core]) - np.median(light_curve.flux[in_core])
    return bool(deficit < _MIN_TRANSIT_DEPTH * orbit.rp_rs**2)


def _fit_dip(bins: SearchCurve, *columns: np.ndarray) -> tuple[np.ndarray, float, list[np.ndarray]]:
    """Fit a trapezoid together with `columns` (bin,). Return its two half-depth times, ingress and columns.

    The columns also span small changes of its corners, and limb darkening.
    """
    baseline = BaselineFit(bins, _BASELINE_DEGREE, *columns)
    trial_times, ingresses, reductions = scan_trapezoids(baseline, bins, float(np.ptp(bins.time)))
    ingress_index, start, end = np.unravel_index(np.argmax(reductions), reductions.shape)
    times = trial_times[[start, end]]
    ingress = float(ingresses[ingress_index])
    dip = np.subtract(*build_edges(bins.time, times, ingress))
    from_middle = (bins.time - times.mean()) / max(float(np.ptp(times)), ingress)
    from_edges = (bins.time - times[:, None]) / ingress
    corners = [from_edges**power * np.exp(-2 * from_edges**2) for power in range(4)]
    return times, ingress, [dip, dip * from_middle**2, dip * from_middle**4, *np.vstack(corners)]


def _fit_transit(orbit: Orbit, bins: SearchCurve, middle: float) -> np.ndarray:
    """Return the columns (column, bin) of the orbit's transit, with free limb darkening, time and duration.

    The time and the duration are fitted by Gauss-Newton iteration from `middle`, in days since the epoch.
    """
    baseline = BaselineFit(bins, _BASELINE_DEGREE)
    exposure = np.full(len(bins.time), bins.max_exposure)
    scale = 1.0  # of the duration

    def solve_amplitudes(columns: np.ndarray) -> np.ndarray:
        return np.linalg.lstsq(baseline.detrend_curves(columns).T, baseline.residuals)[0]

    for _ in range(_TRANSIT_ITERATIONS):
        offsets = bins.time - middle
        occulted, delayed = (
            compute_occulted_starlight(orbit, orbit.mid_transit + (offsets - step) / scale, exposure).T
            for step in (0.0, _DERIVATIVE_STEP_DAYS)
        )
        derivative = solve_amplitudes(occulted) @ (delayed - occulted) / _DERIVATIVE_STEP_DAYS
        columns = np.vstack([occulted, derivative, derivative * offsets])
        delay, log_scale = solve_amplitudes(columns)[-2:]
        middle += delay
        scale *= np.exp(np.clip(log_scale, -_MAX_LOG_SCALE_STEP, _MAX_LOG_SCALE_STEP))
    return columns


def _compute_single_dip_rss(orbit: Orbit, bins: SearchCurve) -> float:
    """Return the RSS of one dip without an eclipse: a trapezoid, or the planet's transit at a wrong epoch.

    A limb-darkened transit fits a trapezoid plus an eclipse much better than it fits a trapezoid alone.
    """
    times, _, trapezoid_columns = _fit_dip(bins)
    transit_columns = _fit_transit(orbit, bins, float(times.mean()))
    return min(
        BaselineFit(bins, _BASELINE_DEGREE, *columns).rss for columns in (trapezoid_columns, transit_columns)
    )


def _has_eclipse_beside_dip(orbit: Orbit, light_curve: SearchCurve, dip_middle: float) -> bool:
    """Return whether `light_curve` needs the predicted eclipse nearest to `dip_middle`, as well as a dip."""
    mid_eclipse = dip_middle - wrap_to_period(orbit, dip_middle - orbit.mid_eclipse)
    if (bins := _bin_about_eclipse(orbit, light_curve, mid_eclipse)) is None:
        return False
    contacts = compute_contacts(orbit)
    offsets = bins.time - mid_eclipse
    template = compute_eclipse_template(orbit, offsets)
    dip_times, dip_ingress, dip_columns = _fit_dip(bins, template)
    with_both = BaselineFit(bins, _BASELINE_DEGREE, template, *dip_columns)
    if with_both.degrees_of_freedom < MIN_DEGREES_OF_FREEDOM:
        return False
    variance = estimate_bin_noise(with_both.residuals, with_both.degrees_of_freedom) ** 2
    with_eclipse = BaselineFit(bins, _BASELINE_DEGREE, template)
    if with_eclipse.rss - with_both.rss < DETECTION_DELTA_CHI2 * variance:
        if abs(dip_middle - mid_eclipse) < contacts.fourth:
            return False  # the dip is the predicted eclipse itself
        # The dip lies outside the window, so the free trapezoid must not compete with the eclipse.
        dip_columns = []
        dip_times = np.array([np.inf])
    elif _compute_single_dip_rss(orbit, bins) - with_both.rss < _MIN_ECLIPSE_SIGMAS**2 * variance:
        return False
    depth, sigma = _fit_amplitude(BaselineFit(bins, _BASELINE_DEGREE, *dip_columns), template)
    if not _MIN_ECLIPSE_SIGMAS * sigma < depth < TRANSIT_DEPTH_RANGE[0] * orbit.rp_rs**2:
        return False
    # A mistimed eclipse of a nonuniform planet resembles two trapezoids, so only an edge that is clear of
    # the dip's edges is evidence.
    edge_times = (
        mid_eclipse + np.array([contacts.first + contacts.second, contacts.third + contacts.fourth]) / 2
    )
    clearance = (contacts.ingress_duration + dip_ingress) / 2
    is_clear = np.abs(edge_times[:, None] - dip_times).min(axis=1) > clearance
    is_clear &= (edge_times > bins.time[0]) & (edge_times < bins.time[-1])
    edges = np.where([offsets < 0, offsets > 0], template, template.min())
    for index in np.flatnonzero(is_clear):
        baseline = BaselineFit(bins, _BASELINE_DEGREE, edges[1 - index], *dip_columns)
        amplitude, sigma = _fit_amplitude(baseline, edges[index])
        if amplitude < max(_MIN_EDGE_SIGMAS * sigma, 0.4 * depth):
            return False
    return bool(is_clear.any())
