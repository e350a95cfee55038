"""The odds of a transient in each cell of a grid of kinds, starts and lengths, by a matched filter.

The filter runs on the innovations with sharp, unwhitened shapes. That is exact for white noise, and under
correlated noise it still locates an edge. A gradual edge within ingress or egress can hide from it, so
gradual dips are screened too, exactly, as the differences of a grid of steps.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from eclmap.geometry.contacts import compute_contacts
from eclmap.inference.marginal import MarginalModel
from eclmap.inference.matched_filter import correlate_pulse
from eclmap.models.noise.base import NoiseModel
from eclmap.models.transients.prior import FLARE_ODDS, TransientPrior
from eclmap.models.transients.templates import (
    AMPLITUDE_STDS,
    ExcludedSpan,
    Kind,
    compute_edge_parameter,
    compute_smooth_step,
    get_length_ranges,
)

_LENGTH_RATIOS = {Kind.FLARE: 1.7, Kind.DIP: 1.15}  # between adjacent cells
_STARTS_PER_LENGTH = {Kind.FLARE: 6, Kind.DIP: 12}
_SHARP_EDGE = 0.3
_MAX_STEP_COUNT = 200  # of the times at which a gradual dip may start or end
_MAX_STEP_VALUES = 20_000_000
_STRAY_COUNTS = np.arange(2, 13)  # of the points in a run
_STRAY_STDS = np.array([4.0, 16.0, 64.0])  # of a stray point, over the noise
_MIN_STRAY_CONTRAST = 4.0  # of a run's squared residuals to those of as many points on either side
_MAX_TAIL_SIGMAS = 0.1  # of the noise, above which the points of an excluded flare are left out


@dataclass(frozen=True)
class Screen:
    """Arrays are shaped (cell,). A cell's start and length are its least, and its prior is uniform in it."""

    kind: np.ndarray
    start: np.ndarray  # days
    start_width: np.ndarray
    length: np.ndarray  # days
    length_ratio: np.ndarray
    edge: np.ndarray  # the template's parameter at which it was screened
    log_prior: np.ndarray  # of the cell within its kind, before the prior's weight
    log_odds: np.ndarray
    amplitude: np.ndarray

    def find_best(self, *kinds: Kind) -> int:
        """Return the index of the most probable cell of `kinds`."""
        return int(np.argmax(np.where(np.isin(self.kind, kinds), self.log_odds, -np.inf)))

    def build_span(self, index: int, noise_std: float, cadence: float) -> ExcludedSpan:
        """Return the span that holds all of the transient in the cell `index`."""
        kind = Kind(self.kind[index])
        start = self.start[index]
        length = self.length[index] * self.length_ratio[index]
        amplitude = float(self.amplitude[index])
        if kind is Kind.STRAY:
            return ExcludedSpan(kind, start - cadence / 2, start + length - cadence / 2, amplitude)
        margin = cadence + length / 4
        if kind is Kind.FLARE:
            length *= np.log(max(amplitude / noise_std, 1) / _MAX_TAIL_SIGMAS)
        return ExcludedSpan(
            kind, start - margin, start + self.start_width[index] + length + margin, amplitude
        )


def screen_pulses(
    prior: TransientPrior, model: MarginalModel, noise: NoiseModel, with_gradual: bool
) -> Screen:
    """Return the cells of flares and dips, for the `model` that was whitened by `noise`.

    `with_gradual` adds gradual dips, which take half of the dips' prior.
    """
    cells = [
        cell
        for kind in _LENGTH_RATIOS
        for cell in _iter_pulse_cells(kind, prior.time, prior.visit.cadence, model, noise)
    ]
    if with_gradual:
        cells.append(_screen_gradual_dips(prior, model, noise))
    kind, start, width, length, ratio, edge, log_prior, score, information = np.hstack(cells)
    is_dip = kind == Kind.DIP
    log_prior -= np.log(1 + with_gradual * is_dip)
    central = length * np.sqrt(ratio)
    log_odds = log_prior + model.estimate_log_bayes_factor(score, information, AMPLITUDE_STDS)
    log_odds += prior.compute_log_weight(kind, start + width / 2, central)
    log_odds[~prior.allows_spans(start + width / 2, central, is_dip)] = -np.inf
    return Screen(kind, start, width, length, ratio, edge, log_prior, log_odds, score / information)


def estimate_flare_log_odds(time: np.ndarray, model: MarginalModel, noise: NoiseModel) -> float:
    """Return the log odds of one flare at any of `time` (point,), in a visit with no known transient."""
    cells = _iter_pulse_cells(Kind.FLARE, time, float(np.median(np.diff(time))), model, noise)
    *_, log_prior, score, information = np.hstack(list(cells))
    log_factors = model.estimate_log_bayes_factor(score, information, AMPLITUDE_STDS)
    return float(np.log(FLARE_ODDS) + np.logaddexp.reduce(log_prior + log_factors))


def screen_strays(
    prior: TransientPrior, model: MarginalModel, noise: NoiseModel, contact_mask: np.ndarray
) -> Screen:
    """Return, for each point, the most probable run from it of points with an inflated variance.

    No run touches `contact_mask` (point,), where a misfit is more likely the orbit's.
    """
    time = prior.time
    residual = model.columns[:, 0]
    variance = 1 + _STRAY_STDS[:, None] ** 2
    flux = noise.unwhiten(np.ascontiguousarray(residual))
    columns = [residual**2, flux, flux**2, contact_mask]
    sums = np.cumsum(np.pad(columns, ((0, 0), (1, 0))), axis=1)
    log_prior = np.log(prior.flare_odds / len(time) / len(_STRAY_COUNTS))
    best = np.zeros((3, len(time)))
    best[0] = -np.inf
    for count in _STRAY_COUNTS[len(time) > _STRAY_COUNTS]:
        squares, total, flux_squares, contact_count = sums[:, count:] - sums[:, :-count]
        gains = model.compute_log_gain(squares * (1 - 1 / variance)) - count / 2 * np.log(variance)
        gain = gains.max(axis=0) - np.log(len(_STRAY_STDS))
        length = time[count - 1 :] - time[: len(gain)] + prior.visit.cadence
        is_valid = (contact_count < 0.5) & (length < 2 * count * prior.visit.cadence)
        # A run beside equally deviant points is part of something longer.
        neighbors = np.pad(flux_squares, count)
        is_valid &= (
            np.maximum(neighbors[: -2 * count], neighbors[2 * count :]) < flux_squares / _MIN_STRAY_CONTRAST
        )
        (rows,) = np.nonzero(is_valid & (gain > np.maximum(best[0, : len(gain)], 0)))
        best[:, rows] = gain[rows], length[rows], total[rows] / count
    gain, length, amplitude = best
    is_dip = (amplitude < 0) & (length > prior.eclipse_length / 2)
    log_odds = np.where(prior.allows_spans(time, length, is_dip), gain + log_prior, -np.inf)
    ones = np.ones(len(time))
    return Screen(
        Kind.STRAY * ones, time, 0 * ones, length, ones, ones, log_prior * ones, log_odds, amplitude
    )


def _iter_pulse_cells(
    kind: Kind, time: np.ndarray, cadence: float, model: MarginalModel, noise: NoiseModel
) -> Iterator[np.ndarray]:
    """Yield each length's cells (field, cell): `Screen`'s fields to `log_prior`, score and information."""
    weight = 1 / noise.innovation_std
    products = np.empty((2, len(time)))
    shortest, longest = get_length_ranges(cadence)[kind]
    count = int(np.ceil(np.log(longest / shortest) / np.log(_LENGTH_RATIOS[kind])))
    ratio = (longest / shortest) ** (1 / count)
    for length in shortest * ratio ** np.arange(count):
        central = length * np.sqrt(ratio)
        rate, window, sign = (1 / central, np.inf, 1) if kind is Kind.FLARE else (0.0, central, -1)
        correlate_pulse(time, weight, model.columns, rate, window, products)
        stride = max(1, int(central / cadence / _STARTS_PER_LENGTH[kind]))
        rows = np.arange(stride, len(time), stride)
        score, information = products[:, rows]
        # A cell is centered on the gap before its point, and reaches at most one length into a long gap.
        before = np.minimum(time[rows] - time[rows - 1 - stride // 2], length + cadence)
        start = time[rows] - before
        width = time[np.minimum(rows + (stride - 1) // 2, len(time) - 1)] - start + 1e-3 * cadence
        log_prior = np.log(width / width.sum() / count)
        fields = (kind, start, width, length, ratio, _SHARP_EDGE, log_prior, sign * score, information)
        yield np.array(np.broadcast_arrays(*fields))


def _screen_gradual_dips(prior: TransientPrior, model: MarginalModel, noise: NoiseModel) -> np.ndarray:
    """Return the cells, as `_iter_pulse_cells` does, of dips whose edges last as long as the planet's."""
    time = prior.time
    shortest, longest = prior.length_ranges[Kind.DIP]
    duration = max(compute_contacts(prior.visit.orbit).ingress_duration, prior.visit.cadence)
    count = int(min(3 * np.ptp(time) / duration + 2, _MAX_STEP_COUNT, _MAX_STEP_VALUES / len(time)))
    times, spacing = np.linspace(time[0], time[-1], count, retstep=True)
    # Two further steps stand for every edge before the visit, and for every edge after it.
    steps = noise.whiten(
        compute_smooth_step(np.subtract.outer(time, [-np.inf, *times, np.inf]) * (2 / duration))
    )
    scores, *_ = products = model.columns.T @ steps
    gram = steps.T @ steps - products[1:].T @ products[1:]
    offsets = np.arange(np.ceil(shortest / spacing + 0.5), longest / spacing).astype(int)
    first, offset = np.reshape(np.meshgrid(np.arange(-offsets.max(initial=0), count), offsets), (2, -1))
    is_in_visit = (first + offset >= 0) & ((first >= 0) | (first + offset < count))
    start = time[0] + spacing * first[is_in_visit]
    length = spacing * offset[is_in_visit]
    i, j = np.clip([first[is_in_visit], (first + offset)[is_in_visit]], -1, count) + 1
    score = scores[j] - scores[i]
    information = np.maximum(gram[i, i] + gram[j, j] - 2 * gram[i, j], 1e-9 * gram.max())
    ratio = (length + spacing / 2) / (length - spacing / 2)
    log_prior = np.log(np.log(ratio) / np.log(longest / shortest) / count)
    edge = compute_edge_parameter(Kind.DIP, duration, length)
    cell = (start - spacing / 2, spacing, length - spacing / 2, ratio)
    return np.array(np.broadcast_arrays(Kind.DIP, *cell, edge, log_prior, score, information))
