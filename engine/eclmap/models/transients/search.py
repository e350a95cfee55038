"""The search of one visit's residuals for a further transient."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from eclmap.inference.marginal import MarginalModel
from eclmap.inference.steps import compute_step_delta_chi2
from eclmap.models.components.base import VisitResiduals
from eclmap.models.components.jumps import PRIOR_JUMP_COUNT
from eclmap.models.noise.base import NoiseModel
from eclmap.models.transients.posterior import Hypothesis, sample_event
from eclmap.models.transients.prior import TransientPrior
from eclmap.models.transients.screen import Screen, screen_pulses, screen_strays
from eclmap.models.transients.templates import (
    AMPLITUDE_STDS,
    MIN_CERTAIN_LOG_ODDS,
    Event,
    ExcludedSpan,
    Kind,
    build_template_columns,
)

_MIN_LOG_ODDS = -3.5  # from which a transient enters the model, where its probability is then sampled
_SCREEN_LOG_TOLERANCE = 2.0  # by which the screen's approximate shapes may lower the odds of a faint one
_SHIFT_PRIOR_ODDS = 0.05  # of an eclipse that is further from its time than the study allows
_DIP_LOG_TOLERANCE = 6.0  # below the best dip, within which one of the eclipse's length is plausible
_ALTERNATIVE_LOG_MARGIN = 3.0  # within which the event is preferred, since its templates include near steps
# By which the other terms' priors, which were fitted with a jump, may favor it. The pilot's sampler decides.
_JUMP_LOG_TOLERANCE = 5.0
_STRAY_DISCOUNT = 0.5
_LEVEL_POINT_COUNT = 10  # before a span, which give the level that it must return to
_RETURN_FRACTION = 0.2  # of a span's amplitude, below which it has returned
_MAX_RETURN_DAYS = 0.25
_TAIL_FACTOR = 3.0  # of a flare's whole length to the time in which it returns
_DIP_FACTOR = 1.2  # the same for a dip
_EVENT_DIRECTION_COUNT = 3


class TransientSearch:
    """A visit's `residuals`, with the blocks `block_names` of its known transients put back."""

    def __init__(self, prior: TransientPrior, residuals: VisitResiduals, block_names: Sequence[str]) -> None:
        self._residuals = residuals
        self._prior = prior
        self._values, self._responses = residuals.center_on_prior(block_names)
        self._noises = residuals.list_noises()
        # A jump may stand in for a transient's edge, so each is also tried absent, and all together.
        jumps = residuals.jump_log_odds
        omissions = [[name] for name in jumps] + [list(jumps)] * (len(jumps) > 1)
        self._jumpless_responses = [
            (
                residuals.center_on_prior([*block_names, *names])[1][-1],
                _JUMP_LOG_TOLERANCE - sum(jumps[name] for name in names),
            )
            for names in omissions
        ]

    def find_transient(
        self, known: Sequence[Event], stated_time: float | None = None, previous: Event | None = None
    ) -> Event | ExcludedSpan | None:
        """Return the most probable transient beside the `known`, or with `stated_time` the one there.

        To draw an event again, pass it as `previous`. Its own kind is then not among the rejected ones.
        """
        hypotheses = self._build_hypotheses(known)
        rejected = tuple(kind for kind in self._prior.rejected_kinds if not previous or kind != previous.kind)
        prior = replace(self._prior, stated_time=stated_time, rejected_kinds=rejected)
        prior, screens = self._screen_pulses(prior, hypotheses, True)
        min_log_odds = _MIN_LOG_ODDS if stated_time is None else -np.inf
        log_odds = max(
            np.logaddexp.reduce(screen.log_odds) + hypothesis.log_probability
            for screen, hypothesis in zip(screens, hypotheses, strict=True)
        )
        event = None
        if log_odds > min_log_odds - _SCREEN_LOG_TOLERANCE:
            event = sample_event(prior, hypotheses, screens, min_log_odds, previous)

        best: Event | ExcludedSpan | None = event
        best_log_odds = event.log_odds if event else -np.inf
        for hypothesis in hypotheses if prior.visit.settings.clip is not False else ():
            strays = screen_strays(prior, hypothesis.model, hypothesis.noise, self._residuals.contact_mask)
            index = strays.find_best(Kind.STRAY)
            if (log_odds := strays.log_odds[index] + hypothesis.log_probability) > max(best_log_odds, 0):
                best = strays.build_span(index, self._noise_std, prior.visit.cadence)
                best_log_odds = log_odds
        if best is None or stated_time is not None:
            return best
        # A step is left to the search for jumps. A mistimed eclipse must reach the timing check.
        log_odds = max(map(self._rate_shift, hypotheses))
        if best_log_odds > MIN_CERTAIN_LOG_ODDS or isinstance(best, ExcludedSpan):
            log_odds = max(log_odds, *map(self._rate_step, hypotheses))
        return None if log_odds > max(best_log_odds + _ALTERNATIVE_LOG_MARGIN, MIN_CERTAIN_LOG_ODDS) else best

    def refit_noise(self, events: Sequence[Event]) -> None:
        """Fit the noise again with `events` free. The noise that absorbed one would otherwise reject it."""
        shapes = [_build_event_response(self._residuals.time, event) for event in events]
        self._residuals.compute_log_evidence(np.column_stack([self._residuals.response, *shapes]))
        self._residuals.accept_noise()

    def find_spans(self, known: Sequence[Event], stated_time: float | None = None) -> list[ExcludedSpan]:
        """Return all certain transients that do not overlap, or with `stated_time` the best one there."""
        hypotheses = self._build_hypotheses(known, only_most_probable=True)
        prior, (pulses,) = self._screen_pulses(
            replace(self._prior, stated_time=stated_time), hypotheses, False
        )
        strays = screen_strays(prior, hypotheses[0].model, hypotheses[0].noise, self._residuals.contact_mask)
        screen = Screen(*map(np.concatenate, zip(vars(pulses).values(), vars(strays).values(), strict=True)))
        (indices,) = np.nonzero(screen.log_odds > (MIN_CERTAIN_LOG_ODDS if stated_time is None else -np.inf))
        # A flare's peak is also a run of stray points, but leaves a tail.
        ranks = screen.log_odds[indices] * np.where(screen.kind[indices] == Kind.STRAY, _STRAY_DISCOUNT, 1)
        flux = hypotheses[0].noise.unwhiten(np.ascontiguousarray(hypotheses[0].model.columns[:, 0]))
        is_taken = np.zeros(len(prior.time), dtype=bool)
        spans = []
        for index in indices[np.argsort(-ranks, kind="stable")]:
            span = screen.build_span(index, self._noise_std, prior.visit.cadence)
            rows = slice(*np.searchsorted(prior.time, [span.start, span.end]))
            if is_taken[rows].any():
                continue
            if extended := _extend_span(span, prior.time, flux):
                spans.append(extended)
                rows = slice(*np.searchsorted(prior.time, [extended.start, extended.end]))
            is_taken[rows] = True
            if stated_time is not None:
                break
        return spans

    @property
    def _noise_std(self) -> float:
        return float(np.median(self._noises[0][0].error))

    def _build_hypotheses(self, known: Sequence[Event], only_most_probable: bool = False) -> list[Hypothesis]:
        """Return a hypothesis for each noise, for fewer jumps and for a narrower map prior.

        The `known` events are free in all.
        """
        shapes = [_build_event_response(self._residuals.time, event) for event in known]

        def build_model(noise: NoiseModel, response: np.ndarray) -> MarginalModel:
            whitened = noise.whiten(np.column_stack([self._values, response, *shapes]))
            return MarginalModel.from_whitened(whitened[:, 0], whitened[:, 1:])

        hypotheses = [
            Hypothesis(noise, log_probability, build_model(noise, self._responses[0]))
            for noise, log_probability in (self._noises[:1] if only_most_probable else self._noises)
        ]
        white = hypotheses[-1]
        variants = [*self._jumpless_responses, *((response, 0.0) for response in self._responses[1:])]
        for response, log_prior_odds in () if only_most_probable else variants:
            model = build_model(white.noise, response)
            log_ratio = min(model.log_evidence - white.model.log_evidence + log_prior_odds, 0.0)
            hypotheses.append(Hypothesis(white.noise, white.log_probability + log_ratio, model))
        return hypotheses

    def _screen_pulses(
        self, prior: TransientPrior, hypotheses: Sequence[Hypothesis], with_gradual: bool
    ) -> tuple[TransientPrior, list[Screen]]:
        """Return `prior`, without dips if the best may be the planet's eclipse, and the screens under it."""
        screens = [
            screen_pulses(prior, hypothesis.model, hypothesis.noise, with_gradual)
            for hypothesis in hypotheses
        ]
        # Correlated noise and jumps hide parts of a dip, so it is judged where it is clearest.
        screen = max(screens, key=lambda screen: screen.log_odds[screen.find_best(Kind.DIP)])
        is_dip = screen.kind == Kind.DIP
        is_similar = prior.resembles_eclipse(screen.length, screen.amplitude[screen.find_best(Kind.DIP)])
        log_odds = np.where(is_dip & is_similar, screen.log_odds, -np.inf)
        index = log_odds.argmax()
        if prior.stated_time is None and log_odds[index] > screen.log_odds[is_dip].max() - _DIP_LOG_TOLERANCE:
            flux = self._residuals.values + self._residuals.signal
            noise = hypotheses[-1].noise
            if not prior.detects_eclipse(screen.start[index], screen.length[index], flux, noise):
                # If the dip is clear, flares would only mend its edges.
                is_clear = log_odds[index] > max(MIN_CERTAIN_LOG_ODDS, screen.log_odds[~is_dip].max())
                kinds = (Kind.DIP, Kind.FLARE) if is_clear else (Kind.DIP,)
                prior = replace(prior, rejected_kinds=(*prior.rejected_kinds, *kinds))
        for screen in screens:
            screen.log_odds[np.isin(screen.kind, prior.rejected_kinds)] = -np.inf
        return prior, screens

    def _rate_step(self, hypothesis: Hypothesis) -> float:
        """Return the log odds of the best step."""
        columns = hypothesis.model.columns
        # Under correlated noise a step's innovations are a spike, and under white noise a step.
        gains = compute_step_delta_chi2(columns[:, 0], 1 / hypothesis.noise.innovation_std, columns[:, 1:])
        rows = np.array([gains.argmax(), np.abs(columns[:, 0]).argmax()])
        log_factors = hypothesis.evaluate_columns(1.0 * (np.arange(len(gains))[:, None] >= rows))[0]
        log_prior = np.log(PRIOR_JUMP_COUNT / len(gains)) + hypothesis.log_probability
        return float(log_factors.max() + log_prior)

    def _rate_shift(self, hypothesis: Hypothesis) -> float:
        """Return the log odds of a shift of the eclipse in time."""
        spacing = np.maximum(np.gradient(self._residuals.time), self._prior.visit.cadence)
        shift = np.gradient(self._residuals.signal) / spacing
        log_factor = hypothesis.evaluate_columns(shift[:, None] / np.abs(shift).max())[0, 0]
        return float(log_factor + np.log(_SHIFT_PRIOR_ODDS) + hypothesis.log_probability)


def _build_event_response(time: np.ndarray, event: Event) -> np.ndarray:
    """Return the principal directions (point, direction) of the templates of `event`, at any amplitude."""
    columns = build_template_columns(time, event.templates)
    directions = np.linalg.eigh(columns.T @ columns)[1][:, -_EVENT_DIRECTION_COUNT:]
    return columns @ directions * AMPLITUDE_STDS[-1] / np.sqrt(len(event.templates))


def _extend_span(span: ExcludedSpan, time: np.ndarray, flux: np.ndarray) -> ExcludedSpan | None:
    """Return `span` up to where the residuals `flux` (point,) are level again, or None if it is a step.

    Correlated noise absorbs a transient's tail, so the screen finds only its start.
    """
    first, last, limit = np.searchsorted(time, [span.start, span.end, span.end + _MAX_RETURN_DAYS])
    if span.kind is Kind.STRAY or not 0 < first < last:
        return span
    level = np.median(flux[max(first - _LEVEL_POINT_COUNT, 0) : first])
    excess = (flux[first:limit] - level) * (1 if span.kind is Kind.FLARE else -1)
    peak = excess[: last - first].argmax()
    (returned,) = np.nonzero(excess[peak:] < _RETURN_FRACTION * excess[peak])
    if not len(returned):
        return span if limit == last else None
    duration = time[first + peak + returned[0] - 1] - span.start
    return replace(
        span,
        end=max(span.end, span.start + duration * (_TAIL_FACTOR if span.kind is Kind.FLARE else _DIP_FACTOR)),
    )
