"""Flares, dips and short runs of stray points, at times that the study states or that a search finds.

The search is imported on first use, since the app reads the parameters and must not load numba.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import starmap
from typing import TYPE_CHECKING, Self

import numpy as np

from eclmap.models.components.base import DrawsByBlock, ParameterDraws, VisitComponent, VisitResiduals
from eclmap.models.components.visit_data import VisitData
from eclmap.models.parameter import MINUTES_PER_DAY, PPM, Parameter, Role
from eclmap.models.prior import MixturePrior
from eclmap.models.term import LinearTerm, TermDraws
from eclmap.models.transients.prior import TransientPrior
from eclmap.models.transients.templates import (
    AMPLITUDE_STDS,
    KIND,
    LENGTH,
    MIN_CERTAIN_LOG_ODDS,
    START,
    Event,
    ExcludedSpan,
    Kind,
    build_template_columns,
)

if TYPE_CHECKING:
    from eclmap.models.transients.search import TransientSearch

TRANSIENTS_GROUP = "transients"
_LABELS = {Kind.FLARE: "flare", Kind.DIP: "dip", Kind.STRAY: "run of stray points"}
# Each fitted transient adds columns at every point. Any further one, and any in a longer visit, is left out.
_MAX_EVENT_COUNT = 5
_MAX_FITTED_DAYS = 2.0
_MAX_EXCLUDED_FRACTION = 0.25  # of a visit's points. More are a pattern, which the goodness check reports.
# After each new event. With no limit, the draws' noise would keep the orbit from converging.
_REDRAW_COUNT = 2
_MIN_POINTS = 20
_MIN_PROBABILITY = 0.02  # at or below which a transient is neither kept nor listed
_MIN_LOG_WEIGHT = -200.0


@dataclass(frozen=True)
class Transients(VisitComponent):
    """The rows `flareN`, `dipN` and `strayN` each have a `_time`, which is the start, and a `_duration`."""

    ORDER = 25
    WAITS_FOR_STABLE_FIT = True

    inherited: tuple[Event, ...] = ()  # from white light, which knows their shapes better than a channel
    events: tuple[Event, ...] = ()
    doubtful: tuple[Event, ...] = ()  # the next most probable, if any, which each search replaces
    spans: tuple[ExcludedSpan, ...] = ()
    stated_times: tuple[float, ...] = ()  # that have no event or span yet
    redraw_count: int = 0  # of the searches to come that draw the events again
    rejected_kinds: tuple[Kind, ...] = ()  # of the events that were removed, which would be found again

    @classmethod
    def from_visit(cls, visit: VisitData) -> Self | None:
        stated = visit.settings.transients
        if not isinstance(stated, tuple):
            return cls(visit)
        times = tuple(time for time in stated if visit.time[0] <= time <= visit.time[-1])
        return cls(visit, stated_times=times) if times else None

    @classmethod
    def find_parameter(cls, name: str) -> Parameter | None:
        if not (match := re.fullmatch(r"((flare|dip|stray)(\d+))(_time|_duration)?", name)):
            return None
        noun = _LABELS[Kind[match[2].upper()]]
        label = f"{noun} {match[3]}"
        phrase = f"a {noun} of {{value}} at {{time}}"
        amplitude = Parameter(match[1], Role.SYSTEMATICS, "ppm", label, phrase, parent_group=TRANSIENTS_GROUP)
        if match[4] == "_duration":
            return replace(amplitude, name=name, unit="min", label=f"duration of {label}", phrase=None)
        return amplitude.derive_time_parameter("d", f"start of {label}") if match[4] else amplitude

    @property
    def is_stated(self) -> bool:
        return isinstance(self.visit.settings.transients, tuple)

    @property
    def candidate_count(self) -> int:
        return len(self.events) + len(self.spans)

    def build_terms(self) -> Iterator[LinearTerm]:
        for name, event in self._events_by_name.items():
            columns = build_template_columns(self.visit.time, event.templates)
            count = len(event.templates)
            log_odds = np.repeat(event.log_prior_odds, len(AMPLITUDE_STDS)) - np.log(len(AMPLITUDE_STDS))
            weights = np.exp(np.clip(log_odds, _MIN_LOG_WEIGHT, -_MIN_LOG_WEIGHT))
            variances = np.kron(np.eye(count), AMPLITUDE_STDS[:, None] ** 2)
            if not self.is_stated:
                weights = np.append(1.0, weights)
                variances = np.vstack([np.zeros(count), variances])
            block = self.visit.build_block(name, [name] * count, columns)
            yield LinearTerm(block, MixturePrior(weights, variances), self.is_stated)

    def find_excluded_points(self) -> np.ndarray:
        return _mask_spans(self.visit.time, self.spans)

    def summarize_draws(self, draws: DrawsByBlock) -> Iterator[ParameterDraws]:
        """Yield each transient's amplitude, start and duration, numbered by kind with the probable first."""
        transients = [
            (span.kind, np.tile([[span.amplitude], [span.start], [span.end - span.start]], 2))
            for span in self.spans
        ]
        for name, event in self._events_by_name.items():
            transients += _split_draws_by_kind(event, draws[name])
        counts = Counter[Kind]()
        for kind, (amplitude, start, length) in sorted(
            transients, key=lambda item: _get_sort_key(item[1][1])
        ):
            counts[kind] += 1
            values = {"": amplitude / PPM, "_time": start, "_duration": length * MINUTES_PER_DAY}
            for suffix, value in values.items():
                if parameter := self.find_parameter(f"{kind.name.lower()}{counts[kind]}{suffix}"):
                    yield ParameterDraws(parameter, value, self.is_stated)

    def search_residuals(self, residuals: VisitResiduals) -> Self | None:
        from eclmap.models.transients.search import TransientSearch

        if len(residuals.time) < _MIN_POINTS:
            return None
        known_count = len(self.inherited) + self.candidate_count
        prior = TransientPrior(self.visit, residuals.time, known_count, self.rejected_kinds)
        search = TransientSearch(prior, residuals, list(self._events_by_name))
        events = list(self.events)
        # The orbit, the noise and the other transients have changed since each was drawn.
        for index, event in enumerate(self.events if self.redraw_count else ()):
            others = [*self.inherited, *events[:index], *events[index + 1 :]]
            redrawn = search.find_transient(others, event.stated_time, event)
            if isinstance(redrawn, Event):
                events[index] = redrawn
            elif redrawn is None and not self.is_stated:
                return self._reject_events([event])
        redraw_count = max(self.redraw_count - 1, 0)
        updated = replace(self, events=tuple(events), doubtful=(), stated_times=(), redraw_count=redraw_count)
        for stated_time in self.stated_times if self.is_stated else [None]:
            updated = updated._add_transients(updated._find_transients(search, stated_time))
        if new_events := updated.events[len(events) :]:
            search.refit_noise(new_events)
        return updated

    def prune_candidates(self, draws: DrawsByBlock) -> Self | None:
        """Remove the events that only compensated for an earlier iteration's orbit or noise."""
        names = list(self._events_by_name)[len(self.inherited) :]
        pairs = zip(names, self.events, strict=False)
        rejected = [event for name, event in pairs if _compute_probability(draws[name]) <= _MIN_PROBABILITY]
        return self._reject_events(rejected) if rejected else None

    def summarize_white_light(
        self, draws: DrawsByBlock
    ) -> tuple[tuple[Event, ...], tuple[ExcludedSpan, ...]]:
        """Return the events that white light makes probable, with its posterior as their prior."""
        events = []
        for name, event in self._events_by_name.items():
            frequencies = np.mean(draws[name].coefficients != 0, axis=0)
            if frequencies.sum() >= 0.5:
                # A transient may be absent from some wavelengths, so its odds are at most even.
                log_prior_odds = np.log(frequencies[frequencies > 0])
                events.append(Event(event.templates[frequencies > 0], log_prior_odds, event.log_odds))
        return tuple(events), self.spans

    def apply_white_light(self, summary: tuple[tuple[Event, ...], tuple[ExcludedSpan, ...]] | None) -> Self:
        if summary is None:
            return self
        return replace(self, inherited=summary[0], stated_times=())._add_spans(summary[1])

    @property
    def _events_by_name(self) -> dict[str, Event]:
        events = (*self.inherited, *self.events, *self.doubtful)
        return {f"transient{number}": event for number, event in enumerate(events, 1)}

    def _find_transients(
        self, search: TransientSearch, stated_time: float | None
    ) -> list[Event | ExcludedSpan]:
        known = (*self.inherited, *self.events)
        may_exclude = self.visit.settings.clip is not False
        is_full = len(known) >= _MAX_EVENT_COUNT
        is_long = np.ptp(self.visit.span) > _MAX_FITTED_DAYS and not self.is_stated
        if may_exclude and (is_full or is_long):
            return [*search.find_spans(known, stated_time)]
        if is_full and not self.is_stated:
            return []
        transient = search.find_transient(known, stated_time)
        return [transient] if transient else []

    def _add_transients(self, transients: Sequence[Event | ExcludedSpan]) -> Self:
        """Return the component with `transients`, which are either spans or one event."""
        match transients:
            case [Event() as event] if self.is_stated or event.log_odds > MIN_CERTAIN_LOG_ODDS:
                return replace(self, events=(*self.events, event), redraw_count=_REDRAW_COUNT)
            case [Event() as event]:
                return replace(self, doubtful=(event,))
        return self._add_spans([span for span in transients if isinstance(span, ExcludedSpan)])

    def _reject_events(self, rejected: Sequence[Event]) -> Self:
        kinds = [event.kind for event in rejected]
        events = tuple(event for event in self.events if all(event is not other for other in rejected))
        return replace(self, events=events, doubtful=(), rejected_kinds=(*self.rejected_kinds, *kinds))

    def _add_spans(self, spans: Sequence[ExcludedSpan]) -> Self:
        """Return the component with as many of `spans` as _MAX_EXCLUDED_FRACTION allows."""
        time = self.visit.time
        bounds = np.searchsorted(time, np.reshape([(span.start, span.end) for span in spans], (-1, 2)))
        capacity = _MAX_EXCLUDED_FRACTION * len(time) - self.find_excluded_points().sum()
        count = np.sum(np.cumsum(np.diff(bounds)) <= capacity)
        return replace(self, spans=(*self.spans, *spans[:count]))


def _mask_spans(time: np.ndarray, spans: Sequence[ExcludedSpan]) -> np.ndarray:
    mask = np.zeros(len(time), dtype=bool)
    for rows in starmap(slice, (np.searchsorted(time, [span.start, span.end]) for span in spans)):
        mask[rows] = True
    return mask


def _get_sort_key(start: np.ndarray) -> tuple[bool, float]:
    return bool(np.isnan(start).mean() > 0.5), float(np.nanmedian(start))


def _compute_probability(draws: TermDraws) -> float:
    return float(draws.coefficients.any(axis=1).mean())


def _split_draws_by_kind(event: Event, draws: TermDraws) -> Iterator[tuple[Kind, np.ndarray]]:
    """Yield each probable kind of `event`, with the draws (3, draw) of its amplitude, start and length."""
    amplitude = draws.coefficients.sum(axis=1)
    templates = event.templates[np.abs(draws.coefficients).argmax(axis=1)]
    for kind in (Kind.FLARE, Kind.DIP):
        is_present = (amplitude != 0) & (templates[:, KIND] == kind)
        if is_present.mean() > _MIN_PROBABILITY:
            yield kind, np.where(is_present, [amplitude, templates[:, START], templates[:, LENGTH]], np.nan)
