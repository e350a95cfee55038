"""The likely cause of a visit's misfit: the template that lowers χ² most when it is added to the fit.

The model is refitted with each template, so this also reveals an abrupt feature that the map, the baseline
and the correlated noise have mostly absorbed.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, combinations

import numpy as np

from eclmap.checks.misfit_influence import MisfitInfluence
from eclmap.checks.residuals import Residuals
from eclmap.ephemeris.eclipse_search import wrap_to_period
from eclmap.geometry.contacts import compute_contacts
from eclmap.inference.linear import Segment
from eclmap.inference.steps import compute_step_delta_chi2
from eclmap.models.outliers import estimate_robust_sigma
from eclmap.models.parameter import MINUTES_PER_DAY

SCAN_DIRECTIONS = 'two scan directions. Set detector = "hst", or add the direction as a regressor'
_FLARE = "a flare or stray points. Mask them, or list their time in transients"
_DIP = "a dip or stray points. Mask them, or list their time in transients"
_STEP = "a step at {time:.5f}. List it in jumps"
_RAMP = "a ramp at the start. Set ramp = true, or mask it"
_SPACECRAFT = 'the spacecraft\'s orbit. Set detector = "hst" or "cheops"'
_ORBIT = "a wrong orbit. Check the epoch, a_rs, inc and their σs"
_VISIT_TIME = "an eclipse time unlike the other visits'. Check the period, or set variable_time = true"
_VISIT_DEPTH = "a depth unlike the other visits'. Set variable_depth = true"
_UNMODELLED_WAVES = "slow waves. Leave errors unset, with infer = true, so that correlated noise is fitted"
_WRONG_KERNEL = "slow waves that the correlated noise does not describe. Try another kernel, or regressors"

_SPACECRAFT_PERIOD_MINUTES = (95.0, 96.5, 98.0, 99.5)  # of HST and CHEOPS
_RAMP_SCALES = np.array([0.01, 0.04, 0.16])  # of the visit's duration
_DECAY_LENGTHS = np.array([4, 16, 64])  # of a flare, in points
_EDGE_WINDOW = 8  # points averaged on each side of a trial edge
_EDGE_COUNT = 3
_KNOT_SPACING = 0.25  # in ingress durations
_CONTACT_KNOTS = _KNOT_SPACING * np.arange(-5, 2)  # from the outer contacts
_MIN_GAIN_FRACTION = 0.7  # of the best template's, for another to be a plausible cause
# Each column costs this χ² and this factor, so that the simpler of two similar templates is named.
_COLUMN_PENALTY = 6.0
_COLUMN_FACTOR = 0.97


@dataclass(frozen=True)
class _Template:
    """The `columns` (row, column) that one `cause` adds to a visit's flux."""

    cause: str
    columns: np.ndarray
    abrupt_rows: slice | None = None  # the extent of an abrupt feature; None for the others


@dataclass(frozen=True)
class Diagnosis:
    """A visit's likeliest misfit, and the most significant of its abrupt features."""

    cause: str  # with the remedy
    shift: np.ndarray  # (quantity,) in σ, if the misfit were fitted
    abrupt_rows: slice
    abrupt_sigmas: float


def diagnose_misfit(
    residuals: Residuals, influence: MisfitInfluence, segment_index: int, window: slice
) -> Diagnosis:
    """Diagnose the visit `segment_index`, whose most deviant rows are `window`, counted within the visit."""
    segment = residuals.solution.segments[segment_index]
    noise = residuals.channel_problem.noise.models[segment_index]
    innovations = residuals.innovations[segment.rows]
    flux_residuals = noise.unwhiten(innovations)
    variance = max(estimate_robust_sigma(innovations), 1.0) ** 2
    wave_cause = _WRONG_KERNEL if residuals.channel_problem.noise.is_correlated else _UNMODELLED_WAVES
    fits = []
    abrupt_gain = 0.0
    abrupt_rows = window
    for template in chain(
        _iter_edge_templates(residuals, segment, flux_residuals),
        _iter_window_templates(flux_residuals, window),
        _iter_detector_templates(residuals.time[segment.rows]),
        _iter_eclipse_templates(residuals, segment),
        [_build_wave_template(residuals.time[segment.rows], flux_residuals, wave_cause)],
    ):
        delta_chi2, shift = influence.add_columns(segment, noise.whiten(template.columns))
        column_count = template.columns.shape[1]
        gain = delta_chi2 / variance * _COLUMN_FACTOR ** (column_count - 1) - _COLUMN_PENALTY * (
            column_count - 1
        )
        fits.append((gain, template.cause, shift))
        if template.abrupt_rows and gain > abrupt_gain:
            abrupt_gain = gain
            abrupt_rows = template.abrupt_rows
    best_gain, cause, best_shift = max(fits, key=lambda fit: fit[0])
    # The true cause may be any template that fits nearly as well as the best.
    shifts = [best_shift, *(shift for gain, _, shift in fits if gain > _MIN_GAIN_FRACTION * best_gain)]
    white_variance = estimate_robust_sigma(np.diff(innovations)) ** 2 / 2
    count = len(innovations)
    excess_chi2 = innovations @ innovations - white_variance * (count + 5 * np.sqrt(count))
    if best_gain * variance < excess_chi2 / 4:
        cause = wave_cause
    return Diagnosis(cause, np.abs(shifts).max(axis=0), abrupt_rows, float(np.sqrt(abrupt_gain)))


def _iter_edge_templates(
    residuals: Residuals, segment: Segment, flux_residuals: np.ndarray
) -> Iterator[_Template]:
    """Yield a step and a flare at each abrupt change in `flux_residuals` (row,), and a box for each pair."""
    time = residuals.time[segment.rows]
    rows = np.arange(len(time))
    _, from_contact = _compute_contact_distances(residuals, segment)
    is_at_contact = (from_contact > _CONTACT_KNOTS[0]) & (from_contact < 1)
    # A step that the model absorbed may leave no edge, so the search also refits the model at every row.
    directions = segment.hat_directions
    weight = 1 / residuals.channel_problem.noise.error[segment.rows]
    step_index = int(
        compute_step_delta_chi2(residuals.innovations[segment.rows], weight, directions).argmax()
    )
    if step_index:
        around = slice(max(step_index - _EDGE_WINDOW, 0), step_index + _EDGE_WINDOW)
        yield _Template(_STEP.format(time=time[step_index]), 1.0 * (rows >= step_index)[:, None], around)
    edges = _find_edges(flux_residuals)
    for index, is_rise in edges:
        is_after = (rows >= index)[:, None]
        around = slice(max(index - _EDGE_WINDOW, 0), index + _EDGE_WINDOW)
        yield _Template(_STEP.format(time=time[index]), 1.0 * is_after, around)
        if is_rise:
            from_edge = (rows - index)[:, None]
            rise = np.exp(-np.abs(from_edge) / _DECAY_LENGTHS[0]) * ~is_after
            decays = np.exp(-np.abs(from_edge) / _DECAY_LENGTHS) * is_after
            yield _Template(_FLARE, np.hstack([rise, decays]), around)
    for (start, starts_with_rise), (stop, ends_with_rise) in combinations(sorted(edges), 2):
        if starts_with_rise != ends_with_rise:
            inside = np.minimum(rows - start, stop - 1 - rows) + 0.5
            boxes = np.clip(inside[:, None] / np.array([1, _EDGE_WINDOW]) + 0.5, 0, 1)
            cause = _FLARE if starts_with_rise else _DIP
            # A box from ingress to egress is the eclipse itself.
            is_eclipse = is_at_contact[[start, stop]].all() and not is_at_contact[start:stop].all()
            yield _Template(_ORBIT if is_eclipse else cause, boxes, slice(start, stop))


def _find_edges(flux_residuals: np.ndarray) -> list[tuple[int, bool]]:
    """Return the rows at which the mean of `flux_residuals` changes most, and whether it rises at each."""
    length = min(_EDGE_WINDOW, len(flux_residuals) // 2)
    if length < 2:
        return []
    sums = np.convolve(flux_residuals, np.ones(length), "valid")
    changes = sums[length:] - sums[:-length]
    edges: list[tuple[int, bool]] = []
    while len(edges) < _EDGE_COUNT and changes.any():
        peak = int(np.abs(changes).argmax())
        edges.append((length + peak, bool(changes[peak] > 0)))
        changes[max(peak - length + 1, 0) : peak + length] = 0
    return edges


def _iter_window_templates(flux_residuals: np.ndarray, window: slice) -> Iterator[_Template]:
    """Yield a flare or a dip in the rows `window`, unless they are the first, where it would be a ramp."""
    if window.start < 2:
        return
    sign = np.sign(flux_residuals[window].sum())
    length = window.stop - window.start
    rows = np.arange(len(flux_residuals))
    from_peak = (rows - window.start - np.argmax(sign * flux_residuals[window])) / length
    from_centre = (rows - (window.start + window.stop - 1) / 2) / length
    decays = [np.exp(-rate * np.abs(from_peak)) * (from_peak >= 0) for rate in (1, 4)]
    columns = np.column_stack([np.abs(from_centre) < 0.5, np.exp(-8 * from_centre**2), *decays])
    yield _Template(_FLARE if sign > 0 else _DIP, columns)


def _iter_detector_templates(time: np.ndarray) -> Iterator[_Template]:
    """Yield a ramp, and Fourier series in each spacecraft period that the visit's `time` covers twice."""
    minutes = (time - time[0]) * MINUTES_PER_DAY
    yield _Template(_RAMP, np.exp(-minutes[:, None] / (max(minutes[-1], 1.0) * _RAMP_SCALES)))
    for period in _SPACECRAFT_PERIOD_MINUTES:
        if minutes[-1] > 2 * period:
            angles = np.outer(2 * np.pi / period * minutes, np.arange(1, 5))
            yield _Template(_SPACECRAFT, np.hstack([np.cos(angles), np.sin(angles)]))


def _build_wave_template(time: np.ndarray, flux_residuals: np.ndarray, cause: str) -> _Template:
    """Return the sinusoid at the periodogram's peak, with `cause` unless its period is a spacecraft's."""
    minutes = (time - time[0]) * MINUTES_PER_DAY
    grid, spacing = np.linspace(0, max(minutes[-1], 1.0), max(len(time), 2), retstep=True)
    padded_length = 1 << (4 * len(grid)).bit_length()
    spectrum = np.abs(np.fft.rfft(np.interp(grid, minutes, flux_residuals), padded_length))
    period = padded_length * spacing / (1 + spectrum[1:].argmax())
    is_spacecraft = np.isclose(period, _SPACECRAFT_PERIOD_MINUTES, rtol=0.02).any()
    wave = np.column_stack([function(2 * np.pi / period * minutes) for function in (np.cos, np.sin)])
    # The second pair of columns corrects the period to first order.
    return _Template(_SPACECRAFT if is_spacecraft else cause, np.hstack([wave, wave * minutes[:, None]]))


def _iter_eclipse_templates(residuals: Residuals, segment: Segment) -> Iterator[_Template]:
    """Yield changes to the eclipse in the visit of `segment`, if that has points in ingress or egress."""
    problem = residuals.channel_problem
    basis = residuals.basis
    visible_fraction = basis.design[basis.get_rows(problem.points[segment.rows]), 0]
    is_partial = (visible_fraction > 1e-6) & (visible_fraction < 1 - 1e-6)
    has_other_visits = len(problem.calibrations) > 1
    if has_other_visits:
        yield _Template(_VISIT_DEPTH, visible_fraction[:, None])
    if not is_partial.any():
        return
    delay = problem.time_derivative[segment.rows] * is_partial
    first, last = np.flatnonzero(is_partial)[[0, -1]]
    # A delay, a longer eclipse, and a longer ingress.
    columns = np.column_stack([delay, np.abs(delay), np.abs(delay) * visible_fraction])
    yield _Template(_ORBIT, columns, slice(first, last + 1))
    # A larger error is not linear in those. It changes both edges, with equal or with opposite signs.
    offsets, from_contact = _compute_contact_distances(residuals, segment)
    splines = np.maximum(1 - np.abs(from_contact[:, None] - _CONTACT_KNOTS) / _KNOT_SPACING, 0)
    if offsets[is_partial].min() < 0 < offsets[is_partial].max():
        yield _Template(_ORBIT, splines)
        yield _Template(_VISIT_TIME if has_other_visits else _ORBIT, splines * np.sign(offsets)[:, None])
    if has_other_visits:
        yield _Template(_VISIT_TIME, delay[:, None])


def _compute_contact_distances(residuals: Residuals, segment: Segment) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's days from mid-eclipse, and its ingress durations beyond the nearer outer contact."""
    orbit = residuals.basis.orbit
    offsets = wrap_to_period(orbit, residuals.days_since_epoch[segment.rows] - orbit.mid_eclipse)
    return offsets, (np.abs(offsets) - compute_contacts(orbit).fourth) / residuals.ingress_duration
