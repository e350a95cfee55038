"""The posterior of one flare or dip.

A faint one is drawn by importance sampling from the screens. A clear one may still have several modes, as
when a dip shares either edge with the eclipse, so Metropolis walkers explore each and estimate its evidence.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from eclmap.inference.marginal import MarginalModel
from eclmap.models.noise.base import NoiseModel
from eclmap.models.transients.prior import TransientPrior
from eclmap.models.transients.screen import Screen
from eclmap.models.transients.templates import (
    AMPLITUDE_STDS,
    EDGE,
    KIND,
    LENGTH,
    MIN_CERTAIN_LOG_ODDS,
    SHAPE_COUNTS,
    START,
    Event,
    Kind,
    build_template_columns,
    compute_dip_extents,
    list_double_flares,
)

_TEMPLATE_COUNT = 12  # that represent an event in the pilot's sampler, and the walkers in each mode
_PROPOSAL_COUNT = 96
_MIN_EFFECTIVE_COUNT = 8  # of the proposals, below which the modes are explored
_TEMPERING = 0.8  # widens the screens, whose shapes are approximate
_SHAPE_LOSS_FRACTION = 0.25  # of an event's log odds, which an approximate shape may lose
_MAX_MODE_COUNT = 4
_MODE_LOG_TOLERANCE = 8.0  # below the best, beyond that loss, for a mode to be explored
_MODE_SEPARATION = 0.3  # of a template's length, by which an edge of another mode differs
_ROUND_STEP_COUNT = 6  # of the warm-up, after which a mode's best walker replaces those far below it
_MAX_ROUND_COUNT = 15
_WALKER_LOG_RANGE = 5.0  # below the best, within which posterior draws lie
_SAMPLING_STEP_COUNT = 36
_RIDGE_EDGE_CHANGES = (-0.21, -0.14, -0.07, 0.0, 0.07, 0.14)  # each 0.07 lengthens an edge by a third
_MIN_STD = 1e-4  # of a mode, in the coordinates of `_estimate_log_evidence`
_MAX_BATCH_VALUES = 2_000_000


@dataclass(frozen=True)
class Hypothesis:
    """The data under one `noise` and map prior, which have `log_probability` without a further transient."""

    noise: NoiseModel
    log_probability: float
    model: MarginalModel

    def evaluate_columns(self, columns: np.ndarray) -> np.ndarray:
        """Return the log Bayes factors (2, column) of `columns`, with either sign and with a positive one."""
        products = self.model.correlate_columns(self.noise.whiten(columns))
        return np.array(self.model.compute_log_bayes_factors(*products, AMPLITUDE_STDS))


def sample_event(
    prior: TransientPrior,
    hypotheses: Sequence[Hypothesis],
    screens: Sequence[Screen],
    min_log_odds: float,
    previous: Event | None = None,
) -> Event | None:
    """Return the event under the hypothesis that suits it best, or None if it has under `min_log_odds`.

    `previous` is the same event's last draw, from which the walkers may resume.
    """
    rng = np.random.default_rng(0)
    proposals, log_weights = _draw_proposals(screens, rng)
    log_factors = _evaluate_templates(prior, hypotheses, proposals)
    log_posteriors = log_weights + log_factors[:, 1]
    log_evidences = np.logaddexp.reduce(log_posteriors, axis=1)
    log_odds = log_evidences + [hypothesis.log_probability for hypothesis in hypotheses]
    # The proposals' shapes are approximate, and so underestimate a clear event's evidence most.
    optimistic_log_odds = log_odds + _SHAPE_LOSS_FRACTION * np.maximum(log_evidences, 0)
    scores_by_index = {int(scores.argmax()): scores.max() for scores in (log_odds, optimistic_log_odds)}
    events = []
    for index in (index for index, score in scores_by_index.items() if score > min_log_odds):
        hypothesis = hypotheses[index]
        draws = proposals, log_factors[index], log_posteriors[index]
        effective_count = 1 / np.sum(np.exp(2 * (log_posteriors[index] - log_evidences[index])))
        if effective_count < _MIN_EFFECTIVE_COUNT or log_odds[index] > MIN_CERTAIN_LOG_ODDS:
            best = _select_start(prior, hypothesis, proposals[log_factors[index, 1].argmax()], previous)
            starts = _find_modes(prior, screens[index], best)
            hypothesis, starts = _add_double_flare(prior, hypotheses, index, starts)
            draws = _explore_modes(prior, hypothesis, _add_reshaped_dips(prior, starts), rng)
        event = _build_event(*draws, hypothesis.log_probability, prior.stated_time)
        if max(event.log_odds, log_odds[index]) > min_log_odds:
            events.append(event)
    return max(events, key=lambda event: event.log_odds, default=None)


def _select_start(
    prior: TransientPrior, hypothesis: Hypothesis, proposal: np.ndarray, previous: Event | None
) -> np.ndarray:
    """Return the template `proposal`, or the best of `previous` if that is more probable."""
    if previous is None:
        return proposal
    templates = np.vstack([proposal, previous.templates])
    return templates[_evaluate_templates(prior, [hypothesis], templates)[0, 1].argmax()]


def _build_event(
    templates: np.ndarray,
    log_factors: np.ndarray,
    log_posterior: np.ndarray,
    log_probability: float,
    stated_time: float | None,
) -> Event:
    """Return the event of `templates`, which have the parts `log_posterior` of a hypothesis's evidence."""
    log_evidence = np.logaddexp.reduce(log_posterior)
    # Tempering keeps a less probable mode, which the pilot's other hyperparameters may favor.
    log_proposal = log_posterior / 2 - np.logaddexp.reduce(log_posterior / 2)
    indices = _select_quantiles(np.exp(log_proposal), _TEMPLATE_COUNT)
    log_masses = log_posterior[indices] - log_proposal[indices]
    log_prior_odds = log_masses - np.logaddexp.reduce(log_masses) + log_evidence - log_factors[0, indices]
    return Event(templates[indices], log_prior_odds, float(log_evidence + log_probability), stated_time)


def _select_quantiles(probabilities: np.ndarray, count: int) -> np.ndarray:
    return np.searchsorted(np.cumsum(probabilities), (np.arange(count) + 0.5) / count)


def _draw_proposals(screens: Sequence[Screen], rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return templates from the mixture of `screens`, and the log of each one's prior over its proposal."""
    screen = screens[0]
    tempered = [_TEMPERING * other.log_odds + (1 - _TEMPERING) * screen.log_prior for other in screens]
    proposal = np.mean([np.exp(values - np.logaddexp.reduce(values)) for values in tempered], axis=0)
    cells = _select_quantiles(proposal, _PROPOSAL_COUNT)
    start, length, *shape = rng.random((2 + max(SHAPE_COUNTS), _PROPOSAL_COUNT))
    start = screen.start[cells] + start * screen.start_width[cells]
    length = screen.length[cells] * screen.length_ratio[cells] ** length
    log_weights = screen.log_prior[cells] - np.log(_PROPOSAL_COUNT * proposal[cells])
    return np.column_stack([screen.kind[cells], start, length, *shape]), log_weights


def _evaluate_templates(
    prior: TransientPrior, hypotheses: Sequence[Hypothesis], templates: np.ndarray
) -> np.ndarray:
    """Return `evaluate_columns` for each of `hypotheses`, with the weights of `prior` on the second."""
    log_factors = np.full((len(hypotheses), 2, len(templates)), -np.inf)
    (allowed,) = np.nonzero(prior.allows_templates(templates))
    batch_size = max(1, _MAX_BATCH_VALUES // len(prior.time))
    for first in range(0, len(allowed), batch_size):
        batch = allowed[first : first + batch_size]
        columns = build_template_columns(prior.time, templates[batch])
        log_factors[:, :, batch] = [hypothesis.evaluate_columns(columns) for hypothesis in hypotheses]
    log_factors[:, 1, allowed] += prior.compute_log_weight(*templates[allowed, :EDGE].T)
    return log_factors


def _find_modes(prior: TransientPrior, screen: Screen, best: np.ndarray) -> np.ndarray:
    """Return the template `best`, and then that of each other peak of `screen` that could compete."""
    max_log_odds = screen.log_odds.max()
    is_competing = (
        screen.log_odds > max_log_odds - _SHAPE_LOSS_FRACTION * abs(max_log_odds) - _MODE_LOG_TOLERANCE
    )
    # The screen has no flare with two peaks, so the best flare is always tried.
    flare = screen.find_best(Kind.FLARE)
    is_competing[flare] |= np.isfinite(screen.log_odds[flare])
    (cells,) = np.nonzero(is_competing)
    cells = cells[np.argsort(-screen.log_odds[cells], kind="stable")]
    start = screen.start[cells] + screen.start_width[cells] / 2
    length = screen.length[cells] * np.sqrt(screen.length_ratio[cells])
    shape = np.full((len(cells), max(SHAPE_COUNTS) - 1), 0.45)
    remaining = np.column_stack([screen.kind[cells], start, length, screen.edge[cells], shape])
    remaining = remaining[prior.allows_templates(remaining)]
    modes = [best]
    while len(modes) < _MAX_MODE_COUNT:
        kind, start, length = modes[-1][: LENGTH + 1]
        shift = remaining[:, START] - start
        # A flare has no second edge.
        end_shift = (shift + remaining[:, LENGTH] - length) * (kind == Kind.DIP)
        is_distant = np.maximum(np.abs(shift), np.abs(end_shift)) > _MODE_SEPARATION * length
        remaining = remaining[is_distant | (remaining[:, KIND] != kind)]
        if not len(remaining):
            break
        # The second mode is of the other kind, if that can compete.
        modes.append(remaining[np.argmax((remaining[:, KIND] != kind) & (len(modes) == 1))])
    return np.array(modes)


def _add_double_flare(
    prior: TransientPrior, hypotheses: Sequence[Hypothesis], best: int, starts: np.ndarray
) -> tuple[Hypothesis, np.ndarray]:
    """Return the hypothesis to explore, by default the `best`th, and `starts` with any better double flare.

    Walkers seldom find a second peak by themselves, and a wide map prior may hide one.
    """
    flares = starts[starts[:, KIND] == Kind.FLARE]
    if not len(flares):
        return hypotheses[best], starts
    templates = np.vstack([starts, list_double_flares(flares[0])])
    log_probabilities = np.array([[hypothesis.log_probability] for hypothesis in hypotheses])
    scores = _evaluate_templates(prior, hypotheses, templates)[:, 1] + log_probabilities
    index, double = np.unravel_index(
        scores[:, len(starts) :].argmax(), (len(scores), len(templates) - len(starts))
    )
    score = scores[index, len(starts) + double]
    if score <= scores[best, : len(starts)][starts[:, KIND] == Kind.FLARE].max():
        return hypotheses[best], starts
    is_best = score > scores[best, : len(starts)].max()
    return hypotheses[int(index) if is_best else best], np.vstack([starts, templates[len(starts) + double]])


def _explore_modes(
    prior: TransientPrior, hypothesis: Hypothesis, starts: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return walkers at the modes near `starts`, their log Bayes factors, and their parts of the evidence."""
    # Each row is a template, and then its two log Bayes factors.
    walkers = np.column_stack([starts, _evaluate_templates(prior, [hypothesis], starts)[0].T])
    walkers = np.repeat(walkers[:, None], _TEMPLATE_COUNT, axis=1)
    for _ in range(_MAX_ROUND_COUNT):
        previous = walkers[:, :, -1].max(axis=1)
        walkers = _advance_walkers(prior, hypothesis, walkers, _ROUND_STEP_COUNT, rng)[-1]
        best = walkers[np.arange(len(walkers)), walkers[:, :, -1].argmax(axis=1), None]
        walkers = np.where(walkers[:, :, -1:] < best[:, :, -1:] - _WALKER_LOG_RANGE, best, walkers)
        gains = best[:, 0, -1] - previous
        # A mode is dropped unless it would reach the best at its present rate.
        is_competing = best[:, 0, -1] + 4 * gains > best[:, 0, -1].max() - 2 * _MODE_LOG_TOLERANCE
        walkers = walkers[is_competing]
        if gains[is_competing].max() < 1:
            break
    history = _advance_walkers(prior, hypothesis, walkers, _SAMPLING_STEP_COUNT, rng)
    log_evidences = [_estimate_log_evidence(prior, np.concatenate(mode)) for mode in history.swapaxes(0, 1)]
    final = np.concatenate(history[-1])
    return final[:, :-2], final[:, -2:].T, np.repeat(log_evidences, _TEMPLATE_COUNT) - np.log(_TEMPLATE_COUNT)


def _advance_walkers(
    prior: TransientPrior,
    hypothesis: Hypothesis,
    walkers: np.ndarray,
    step_count: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return `walkers` (mode, walker, value) after each of `step_count` Metropolis steps."""
    mode_starts = np.repeat(np.arange(len(walkers)) * _TEMPLATE_COUNT, _TEMPLATE_COUNT)
    lengths = np.repeat(walkers[:, :, LENGTH].mean(axis=1), _TEMPLATE_COUNT)
    history = [np.concatenate(walkers)]
    for _ in range(step_count):
        current = history[-1]
        templates = _propose_steps(current[:, :-2], mode_starts, lengths, rng)
        proposed = np.column_stack([templates, _evaluate_templates(prior, [hypothesis], templates)[0].T])
        gain = proposed[:, -1] - current[:, -1] + np.log(current[:, LENGTH] / np.abs(proposed[:, LENGTH]))
        history.append(np.where((gain > -rng.standard_exponential(len(gain)))[:, None], proposed, current))
    return np.reshape(history[1:], (step_count, *walkers.shape))


def _propose_steps(
    templates: np.ndarray, mode_starts: np.ndarray, lengths: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return `templates` after a symmetric step, of any size up to about their modes' `lengths`."""
    count = len(templates)
    changes = rng.standard_normal(templates[:, START:].shape) * 10 ** rng.uniform(-1.7, -0.2, (count, 1))
    changes *= rng.random(changes.shape) < 0.4
    changes[:, :2] *= lengths[:, None] * np.where(templates[:, KIND, None] == Kind.DIP, 0.1, 0.6)
    changes[:, 1] -= changes[:, 0]  # so that one edge of a dip can move alone
    # Differences between a mode's walkers follow its correlations.
    first, second = templates[mode_starts + rng.integers(_TEMPLATE_COUNT, size=(2, count))]
    is_paired = (rng.random(count) < 0.4) & np.any(first != second, axis=1)
    changes[is_paired] = 0.7 * (first - second)[is_paired, START:]
    return templates + np.pad(changes, ((0, 0), (START, 0)))


def _add_reshaped_dips(prior: TransientPrior, starts: np.ndarray) -> np.ndarray:
    """Return `starts`, and if the first is a dip about the planet's eclipse, that dip with other edges.

    The eclipse hides such a dip's inner contacts. Depth and edge then form a ridge too long for the walkers.
    """
    kind, start, length = starts[0, :EDGE]
    if kind != Kind.DIP or not prior.shares_both_edges(start, length):
        return starts
    dips = np.repeat(starts[:1], len(_RIDGE_EDGE_CHANGES), axis=0)
    dips[:, EDGE] += _RIDGE_EDGE_CHANGES
    dips[:, EDGE + 1] = 0.25  # a flat floor
    dips[:, LENGTH] *= compute_dip_extents(starts[:1]) / compute_dip_extents(dips)
    dips[:, START] += (length - dips[:, LENGTH]) / 2
    return np.vstack([starts, dips[prior.allows_templates(dips)]])


def _estimate_log_evidence(prior: TransientPrior, samples: np.ndarray) -> float:
    """Return a mode's mean log posterior plus a Gaussian's entropy. `samples` end with the Bayes factor."""
    kind = int(samples[0, KIND])
    log_range = np.ptp(np.log(prior.length_ranges[kind]))
    # In these coordinates the prior is uniform on the unit cube.
    shape = samples[:, EDGE : EDGE + SHAPE_COUNTS[kind]].T
    coordinates = [samples[:, START] / np.ptp(prior.time), np.log(samples[:, LENGTH]) / log_range, *shape]
    covariance = np.cov(coordinates) + np.diag(np.square([_MIN_STD, _MIN_STD, *[0.05] * len(shape)]))
    entropy = 0.5 * np.linalg.slogdet(2 * np.pi * np.e * covariance)[1]
    return float(samples[:, -1].mean() + entropy)
