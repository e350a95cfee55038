"""Exponential ramps from the start of a visit.

An unstated time scale τ is chosen from a grid. Each exp(−t/τ) has its derivative by log τ as a second
column, which covers the time scales between those of the grid.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, Self

import numpy as np

from eclmap.models.components.base import DrawsByBlock, ParameterDraws, VisitComponent
from eclmap.models.components.visit_data import VisitData
from eclmap.models.parameter import MINUTES_PER_DAY, PPM, Parameter, Role
from eclmap.models.prior import FlatPrior, MixturePrior
from eclmap.models.term import LinearTerm

_PHRASE = "a ramp of {value} over {time}"
RAMP = Parameter("ramp", Role.SYSTEMATICS, "ppm", "exponential ramp", _PHRASE)
RAMP_TIME = RAMP.derive_time_parameter("min")
SECOND_RAMP = Parameter("ramp2", Role.SYSTEMATICS, "ppm", "second ramp", _PHRASE)
_SECOND_RAMP_TIME = SECOND_RAMP.derive_time_parameter("min")

_WIDTHS_PPM = (100, 300, 1000, 3000, 10000)
_GRID_RATIO = 1.6  # between adjacent time scales
_MAX_GRID_SIZE = 14
_SECOND_RAMP_PROBABILITY = 1 / 3  # given a first
_BASE_WEIGHT = 0.2  # spread over all of a channel's time scales, including those that white light rejects


class FixedRamp(VisitComponent):
    """A ramp whose time scale the study states."""

    ORDER = 20
    PARAMETERS = (RAMP, RAMP_TIME)

    @classmethod
    def from_visit(cls, visit: VisitData) -> Self | None:
        return None if isinstance(visit.settings.ramp, bool | None) else cls(visit)

    def build_terms(self) -> Iterator[LinearTerm]:
        visit = self.visit
        column = np.exp(-(visit.time - visit.span[0]) / (visit.settings.ramp or np.nan))
        yield LinearTerm(visit.build_block("ramp", ["ramp"], column[:, None]), FlatPrior(), is_stated=True)

    def summarize_draws(self, draws: DrawsByBlock) -> Iterator[ParameterDraws]:
        (height,) = super().summarize_draws(draws)
        minutes = MINUTES_PER_DAY * (self.visit.settings.ramp or np.nan)
        yield height
        yield ParameterDraws(RAMP_TIME, np.full(len(height.draws), minutes), True)


@dataclass(frozen=True)
class InferredRamps(VisitComponent):
    """Up to two ramps with unknown time scales. With `ramp = true`, at least one is present."""

    ORDER = 20
    PARAMETERS = (RAMP, RAMP_TIME, SECOND_RAMP, _SECOND_RAMP_TIME)

    grid_weights: np.ndarray | None = None  # the prior weight of each time scale; None for equal weights
    grid_shift: float = 1.0  # a factor on all time scales, within half a grid step of 1

    @classmethod
    def from_visit(cls, visit: VisitData) -> Self | None:
        return cls(visit) if visit.settings.ramp is None or visit.settings.ramp is True else None

    @property
    def time_scales(self) -> np.ndarray:
        """The grid in days, from three cadences to a third of the visit."""
        shortest = 3 * self.visit.cadence
        ratio = max(np.ptp(self.visit.span) / 3 / shortest, 1.0)
        count = min(1 + int(np.ceil(np.log(ratio) / np.log(_GRID_RATIO))), _MAX_GRID_SIZE)
        return self.grid_shift * shortest * np.geomspace(1, ratio, count)

    def build_terms(self) -> Iterator[LinearTerm]:
        visit = self.visit
        phase = (visit.time - visit.span[0])[:, None] / self.time_scales
        columns = np.stack([np.exp(-phase), phase * np.exp(-phase)], axis=-1).reshape(len(phase), -1)
        block = visit.build_block("ramps", ("ramp", "ramp_scale", "ramp2", "ramp2_scale"), columns)
        yield LinearTerm(block, self._build_prior(), is_stated=bool(visit.settings.ramp))

    def summarize_draws(self, draws: DrawsByBlock) -> Iterator[ParameterDraws]:
        """Yield the height and the time scale of the larger ramp, then those of the smaller."""
        coefficients = draws["ramps"].present_coefficients
        heights = coefficients[:, ::2]
        log_shifts = np.clip(coefficients[:, 1::2] / heights, -0.5, 0.5)
        minutes = MINUTES_PER_DAY * self.time_scales * np.exp(log_shifts)
        rows = np.arange(len(heights))
        reported = [(RAMP, RAMP_TIME, bool(self.visit.settings.ramp))]
        if self.visit.infer:
            reported.append((SECOND_RAMP, _SECOND_RAMP_TIME, False))
        by_size = np.argsort(-np.abs(heights), axis=1).T
        for (height, time_scale, is_stated), indices in zip(reported, by_size, strict=False):
            yield ParameterDraws(height, heights[rows, indices] / PPM, is_stated)
            yield ParameterDraws(time_scale, minutes[rows, indices], is_stated)

    def recenter_grid(self, draws: DrawsByBlock) -> Self:
        """Shift the grid so that it holds the larger ramp's time scale.

        Midway between two time scales the derivative misses a ramp by 1% of its height, which biases a map.
        """
        minutes = next(row.draws for row in self.summarize_draws(draws) if row.parameter is RAMP_TIME)
        if np.isnan(minutes).mean() > 0.5:
            return self
        log_ratios = np.log(np.nanmedian(minutes) / MINUTES_PER_DAY / self.time_scales)
        half_step = 0.5 * np.log(_GRID_RATIO)
        log_shift = np.clip(log_ratios[np.abs(log_ratios).argmin()], -half_step, half_step)
        return replace(self, grid_shift=float(self.grid_shift * np.exp(log_shift)))

    def summarize_white_light(self, draws: DrawsByBlock) -> np.ndarray:
        probabilities = np.mean(draws["ramps"].coefficients[:, ::2] != 0, axis=0)
        return probabilities + _BASE_WEIGHT / len(probabilities)

    def apply_white_light(self, summary: np.ndarray | None) -> Self:
        return replace(self, grid_weights=summary)

    def _build_prior(self) -> MixturePrior:
        """Return the mixture over no ramp, each single time scale and each non-adjacent pair."""
        count = len(self.time_scales)
        grid_weights = np.ones(count) if self.grid_weights is None else self.grid_weights
        singles = np.eye(count)
        pairs = [singles[i] + singles[j] for i, j in combinations(range(count), 2) if j > i + 1]
        first_probability = 1.0 if self.visit.settings.ramp else 0.5
        second_probability = _SECOND_RAMP_PROBABILITY if self.visit.infer and pairs else 0.0
        cases: list[tuple[float, Any]] = [
            (1 - first_probability, 0 * singles[:1]),
            (first_probability * (1 - second_probability), singles),
            (first_probability * second_probability, pairs),
        ]
        unit_variances = np.array([1, 0.5 * np.log(_GRID_RATIO)]) ** 2  # of a ramp's two columns
        weights = []
        variances = []
        for probability, masks in (case for case in cases if case[0]):
            mask_weights = np.prod(grid_weights ** np.array(masks), axis=1)
            widths = _WIDTHS_PPM if np.any(masks) else _WIDTHS_PPM[:1]
            weights += [probability * mask_weights / mask_weights.sum() / len(widths)] * len(widths)
            variances += [np.kron(masks, unit_variances) * (width * PPM) ** 2 for width in widths]
        return MixturePrior(np.concatenate(weights), np.vstack(variances))
