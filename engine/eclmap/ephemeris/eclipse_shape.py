"""Measurement of an eclipse's duration, ingress and depth, against the bounds that the orbit allows.

The dip is a trapezoid of any size, since the orbit may be wrong by any factor. Its duration is measured
between the two times of half depth. RSS is the residual sum of squares.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from eclmap.ephemeris.detrending import (
    DETECTION_DELTA_CHI2,
    MIN_SEARCH_POINTS,
    BaselineFit,
    SearchCurve,
    estimate_bin_noise,
)
from eclmap.ephemeris.eclipse_search import compute_eclipse_template, has_ingress_and_egress, wrap_to_period
from eclmap.ephemeris.shape_bounds import SPEED_TOLERANCE, ShapeBounds
from eclmap.geometry.contacts import REGIONS, classify_regions, compute_contacts
from eclmap.geometry.orbit import Orbit

BIN_COUNT = 240  # resolves a duration to about 2%
_TRIAL_INGRESSES = np.geomspace(1 / BIN_COUNT, 1 / 3, 14)  # fractions of a window's time span
_BASELINE_DEGREE = 4  # follows a phase curve about one eclipse
_DRIFT_DEGREE = 12  # follows a drift or a slow pulsation, but not an eclipse's corners
_MIN_DEGREES_OF_FREEDOM = 12  # needed to estimate the noise
_MAX_ECLIPSE_WINDOWS = 4  # per visit; an input error affects all eclipses equally
_PHASE_TOLERANCE = 0.03  # of the duration, if the times appear to be phases
_MASK_MARGIN = 0.15  # of a dip's duration, on each side: a trapezoid omits a real dip's wings

ShapeParameter = Literal["duration", "ingress", "depth"]


@dataclass(frozen=True)
class ShapeMismatch:
    """A significant dip whose `parameter` is outside the `ShapeBounds`. Times are in days."""

    centre: float  # since the orbit's epoch
    duration: float
    ingress: float
    depth: float  # fraction of the stellar flux
    parameter: ShapeParameter
    times_are_phases: bool  # both `centre` and `duration` indicate that the times are orbital phases
    resolution: float  # of the trial times

    @property
    def span(self) -> tuple[float, float]:
        """The interval that contains the whole dip."""
        half_duration = self.duration / 2
        return _compute_dip_span(
            self.centre - half_duration, self.centre + half_duration, self.ingress + self.resolution
        )


def find_shape_mismatches(
    orbit: Orbit, bounds: ShapeBounds, light_curve: SearchCurve, epoch: float
) -> Iterator[ShapeMismatch]:
    """Yield the dips in one visit's `light_curve` that are significantly outside `bounds`.

    `orbit` has its epoch at 0, and `epoch` is the study's.
    """
    contacts = compute_contacts(orbit)
    light_curve = light_curve.select_rows(
        classify_regions(orbit, light_curve.time, 4 * contacts.ingress_duration) != REGIONS.index("transit")
    )
    if len(light_curve.time) < MIN_SEARCH_POINTS:
        return
    windows = [light_curve]
    half_window = 2 * (contacts.fourth - contacts.first)
    if np.ptp(light_curve.time) > 2 * half_window:
        cycle = np.round((light_curve.time - orbit.mid_eclipse) / orbit.period)
        is_near = np.abs(orbit.compute_eclipse_offsets(light_curve.time)) < half_window
        cycles, counts = np.unique(cycle[is_near], return_counts=True)
        windows += [
            light_curve.select_rows(is_near & (cycle == cycle_index))
            for cycle_index in cycles[np.argsort(-counts)[:_MAX_ECLIPSE_WINDOWS]]
        ]
    for window in windows:
        if len(window.time) >= MIN_SEARCH_POINTS and (
            mismatch := _measure_mismatch(orbit, bounds, window, epoch)
        ):
            yield mismatch


def find_dip_span(orbit: Orbit, light_curve: SearchCurve, centre: float) -> tuple[float, float]:
    """Return the interval, with a margin, that contains a dip of about the eclipse's duration.

    `centre` is the dip's middle, modulo the period. All times are in days since the epoch.
    """
    contacts = compute_contacts(orbit)
    half_duration = (contacts.fourth - contacts.first) / 2
    cycles = np.unique(np.round((light_curve.time - centre) / orbit.period))

    def sum_deficit(middle: float) -> float:
        distance = np.abs(light_curve.time - middle)
        inside = light_curve.flux[distance < half_duration]
        around = light_curve.flux[(distance >= half_duration) & (distance < 3 * half_duration)]
        return float(np.sum(np.median(around if len(around) else light_curve.flux) - inside))

    centre = float(max(centre + cycles * orbit.period, key=sum_deficit))
    start = centre - half_duration - contacts.ingress_duration / 2
    end = centre + half_duration + contacts.ingress_duration / 2
    window = light_curve.select_rows(np.abs(light_curve.time - centre) < 5 * half_duration)
    if len(window.time) < MIN_SEARCH_POINTS:
        return start, end
    # The dip may be longer than the eclipse that was fitted to it.
    bins = window.bin_in_time(float(np.ptp(window.time)) / BIN_COUNT)
    trial_times, ingresses, reductions = scan_trapezoids(
        BaselineFit(bins, 1), bins, float(np.ptp(window.time))
    )
    reductions = reductions * (trial_times[:, None] < centre) * (trial_times > centre)
    ingress_index, first, last = np.unravel_index(np.argmax(reductions), reductions.shape)
    if not reductions[ingress_index, first, last]:
        return start, end
    measured = _compute_dip_span(trial_times[first], trial_times[last], ingresses[ingress_index])
    return min(start, measured[0]), max(end, measured[1])


def _compute_dip_span(start: float, end: float, ingress: float) -> tuple[float, float]:
    """Return the first and last contacts, with a margin, of a dip at half depth at `start` and `end`."""
    margin = ingress / 2 + _MASK_MARGIN * (end - start)
    return float(start - margin), float(end + margin)


def scan_trapezoids(
    baseline: BaselineFit, bins: SearchCurve, span: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the trial half-depth times, the trial ingresses, and RSS reductions (ingress, start, end)."""
    trial_times = np.linspace(bins.time[0], bins.time[-1], BIN_COUNT)
    ingresses = span * _TRIAL_INGRESSES
    reductions = [_compute_rss_reductions(baseline, bins.time, trial_times, ingress) for ingress in ingresses]
    return trial_times, ingresses, np.array(reductions)


def _measure_mismatch(
    orbit: Orbit, bounds: ShapeBounds, light_curve: SearchCurve, epoch: float
) -> ShapeMismatch | None:
    """Fit a trapezoid to `light_curve`, and return it if it is significantly outside `bounds`."""
    span = float(np.ptp(light_curve.time))
    bins = light_curve.bin_in_time(span / BIN_COUNT)
    resolution = light_curve.max_exposure + span / BIN_COUNT
    baseline = BaselineFit(bins, _BASELINE_DEGREE)
    if baseline.degrees_of_freedom < _MIN_DEGREES_OF_FREEDOM + _DRIFT_DEGREE - _BASELINE_DEGREE:
        return None
    trial_times, ingresses, reductions = scan_trapezoids(baseline, bins, span)
    ingress_index, start, end = np.unravel_index(np.argmax(reductions), reductions.shape)
    ingress = float(ingresses[ingress_index])
    duration = float(trial_times[end] - trial_times[start])
    centre = float(trial_times[start] + duration / 2)
    if trial_times[start] - ingress < trial_times[0] or trial_times[end] + ingress > trial_times[-1]:
        return None  # the duration needs baseline on both sides
    times_are_phases = _is_phase_axis(orbit, bounds, epoch + centre, duration)
    if times_are_phases:
        tolerance = _PHASE_TOLERANCE * bounds.nominal_duration
        bounds = replace(
            bounds,
            min_duration=bounds.nominal_duration - tolerance,
            max_duration=bounds.nominal_duration + tolerance,
        )
    durations = trial_times - trial_times[:, None]
    duration_allowed = durations > bounds.min_duration - resolution / 2
    duration_allowed &= durations < bounds.max_duration + resolution / 2
    ingress_allowed = ingresses < bounds.max_ingress + 2 * resolution
    edge_templates = build_edges(bins.time, trial_times[[start, end]], ingress) * np.array([[-1], [1]])
    depth = float(baseline.fit_templates(edge_templates.sum(axis=0)[None])[0][0])
    if not (duration_allowed[start, end] and ingress_allowed[ingress_index]):
        predicted = compute_eclipse_template(orbit, wrap_to_period(orbit, bins.time - orbit.mid_eclipse))
        allowed_reduction = reductions[ingress_allowed][:, duration_allowed].max(initial=0.0)
        if _is_significant(bins, edge_templates, predicted, allowed_reduction):
            parameter: ShapeParameter = "ingress" if duration_allowed[start, end] else "duration"
            return ShapeMismatch(centre, duration, ingress, depth, parameter, times_are_phases, resolution)
    if (
        duration_allowed[start, end]
        and depth > bounds.max_depth
        and _is_significant(bins, edge_templates, np.zeros(len(bins.time)), 0.0)
    ):
        return ShapeMismatch(
            centre, duration, ingress, depth, "depth", times_are_phases=False, resolution=resolution
        )
    return None


def build_edges(time: np.ndarray, trial_times: np.ndarray, ingress: float) -> np.ndarray:
    """Return (trial, bin) linear steps from 0 to 1, each `ingress` long and centred on a trial time."""
    return np.clip((time - trial_times[:, None]) / ingress + 0.5, 0, 1)


def _compute_rss_reductions(
    baseline: BaselineFit, time: np.ndarray, trial_times: np.ndarray, ingress: float
) -> np.ndarray:
    """Return (start, end) the RSS reduction of a dip between each pair of `trial_times`.

    A dip is the difference of two edges, so the edges' Gram matrix gives every pair at once.
    """
    edges = baseline.detrend_curves(build_edges(time, trial_times, ingress))
    gram = edges @ edges.T
    projections = edges @ baseline.residuals
    squared_norms = np.diag(gram) + np.diag(gram)[:, None] - 2 * gram + 1e-6
    reductions = np.maximum(projections - projections[:, None], 0.0) ** 2 / squared_norms
    return np.where(trial_times - trial_times[:, None] >= ingress, reductions, 0.0)


def _is_phase_axis(orbit: Orbit, bounds: ShapeBounds, middle: float, duration: float) -> bool:
    """Return whether the eclipse's `middle` is at ±0.5 and its `duration` is off by a factor 1 / period."""
    log_period = math.log(orbit.period)
    return (
        abs(abs(middle) - 0.5) < compute_contacts(orbit).ingress_duration / 2 / orbit.period
        and abs(log_period) > _PHASE_TOLERANCE
        and abs(math.log(duration / bounds.nominal_duration) + log_period)
        < min(abs(log_period) / 2, SPEED_TOLERANCE)
    )


def _is_significant(
    bins: SearchCurve, edge_templates: np.ndarray, predicted: np.ndarray, allowed_reduction: float
) -> bool:
    """Return whether the dip with `edge_templates` (2, bin) fits significantly better than each null model.

    `predicted` (bin,) is the orbit's eclipse. `allowed_reduction` is the greatest RSS reduction of a
    trapezoid within the bounds.
    """
    dip = edge_templates.sum(axis=0)
    without_dip, with_dip, with_predicted = (
        BaselineFit(bins, _BASELINE_DEGREE, *columns) for columns in ([], [dip], [predicted])
    )
    noise = estimate_bin_noise(with_dip.residuals, with_dip.degrees_of_freedom - 3)
    null_rss = [
        without_dip.rss - allowed_reduction,  # an eclipse that the orbit allows
        BaselineFit(bins, _DRIFT_DEGREE, predicted).rss,  # the orbit's eclipse on a smooth drift
        with_predicted.rss - with_predicted.fit_best_step(),  # the orbit's eclipse and a jump
    ]
    # If the predicted eclipse is also detected, the dip is instrumental or stellar.
    with_both = BaselineFit(bins, _BASELINE_DEGREE, dip, predicted)
    joint_noise = estimate_bin_noise(with_both.residuals, with_both.degrees_of_freedom - 3)
    _, (predicted_reduction,) = with_dip.fit_templates(predicted[None])
    is_predicted_detected = predicted_reduction > DETECTION_DELTA_CHI2 * joint_noise**2
    return (
        min(null_rss) - with_dip.rss > DETECTION_DELTA_CHI2 * noise**2
        and not is_predicted_detected
        and has_ingress_and_egress(without_dip, edge_templates, without_dip.residuals, noise)
    )
