"""Steps in a visit's level, at times that the study states or that a search of the residuals finds."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from eclmap.inference.steps import STEP_DELTA_CHI2, compute_step_delta_chi2
from eclmap.models.block import Block
from eclmap.models.components.base import (
    DrawsByBlock,
    ParameterDraws,
    VisitComponent,
    VisitResiduals,
)
from eclmap.models.components.visit_data import VisitData
from eclmap.models.outliers import estimate_robust_sigma
from eclmap.models.parameter import Parameter, Role
from eclmap.models.prior import FlatPrior, MixturePrior
from eclmap.models.term import LinearTerm

JUMPS_GROUP = "jumps"
WIDTHS_PPM = (100, 1000, 10000)
_MAX_JUMP_COUNT = 6  # in a visit. More are a pattern, which the goodness check reports.
# About one visit in three has a jump, and some eight positions fit it as well as the best one. A step's
# prior probability is this over the number of points.
PRIOR_JUMP_COUNT = 8 / 3
_MIN_LOG_ODDS = -1.5  # from which a step enters the model, where its probability is then sampled
_MIN_PROBABILITY = 0.02  # at or below which it is removed again
_KNOWN_STEP_STD = 0.01  # approximates a flat prior on the earlier steps, in the search for another
_WINDOW_SIZE = 8  # points on each side of a step, in the local search
_MIN_MARGIN = 5  # points that a step needs on each side, to differ from a run of outliers


@dataclass(frozen=True)
class Jumps(VisitComponent):
    """The step `jumpN` is at the Nth of `times`."""

    ORDER = 30

    times: tuple[float, ...] = ()
    is_searching: bool = False
    prior_probability: float = 1.0  # of each step that is not stated

    @classmethod
    def from_visit(cls, visit: VisitData) -> Self:
        return cls(visit, visit.settings.jumps or (), is_searching=visit.settings.jumps is None)

    @classmethod
    def find_parameter(cls, name: str) -> Parameter | None:
        if not (match := re.fullmatch(r"(jump(\d+))(_time)?", name)):
            return None
        label = f"step {match[2]}"
        phrase = "a jump of {value} at {time}"
        height = Parameter(match[1], Role.SYSTEMATICS, "ppm", label, phrase, parent_group=JUMPS_GROUP)
        return height.derive_time_parameter("d", f"time of {label}") if match[3] else height

    def build_terms(self) -> Iterator[LinearTerm]:
        time = self.visit.time
        is_stated = self.visit.settings.jumps is not None
        prior = FlatPrior() if is_stated else MixturePrior.from_widths(WIDTHS_PPM, self.prior_probability)
        # A mask can leave a step with points on one side only, or two steps with no point between them.
        name_by_row = {int(np.searchsorted(time, jump)): name for name, jump in self._times_by_name.items()}
        for row, name in name_by_row.items():
            if 0 < row < len(time):
                column = (np.arange(len(time)) >= row).astype(float)
                yield LinearTerm(self.visit.build_block(name, [name], column[:, None]), prior, is_stated)

    def summarize_draws(self, draws: DrawsByBlock) -> Iterator[ParameterDraws]:
        for height in super().summarize_draws(draws):
            yield height
            if parameter := self.find_parameter(f"{height.parameter.name}_time"):
                times = 0 * height.draws + self._times_by_name[height.parameter.name]
                yield ParameterDraws(parameter, times, height.is_stated)

    def search_residuals(self, residuals: VisitResiduals) -> Self | None:
        """A step must also beat correlated noise, which imitates one, even if the study says white."""
        if not self.is_searching or len(self.times) >= _MAX_JUMP_COUNT:
            return None
        response = self._extend_response(residuals)
        rows = _find_candidate_rows(residuals, response)
        null_log_evidence = residuals.compute_log_evidence(response) if rows else 0.0
        point_count = len(residuals.values)
        probability = PRIOR_JUMP_COUNT / point_count
        for row in rows:
            step = (np.arange(point_count) >= row) * max(1e-3, 3 * residuals.values.std())
            log_evidence = residuals.compute_log_evidence(np.column_stack([response, step - step.mean()]))
            log_odds = log_evidence - null_log_evidence + np.log(probability)
            if log_odds > _MIN_LOG_ODDS:
                if log_odds > -_MIN_LOG_ODDS:
                    residuals.accept_noise()
                time = self._locate_step(residuals, row)
                return replace(self, times=tuple(sorted([*self.times, time])), prior_probability=probability)
        return None

    @property
    def candidate_count(self) -> int:
        return len(self.times) if self.is_searching else 0

    def prune_candidates(self, draws: DrawsByBlock) -> Self | None:
        """Remove the steps that only compensated for an earlier iteration's orbit or noise."""
        times = tuple(
            time
            for name, time in self._times_by_name.items()
            if name in draws and draws[name].probability > _MIN_PROBABILITY
        )
        return None if times == self.times else replace(self, times=times)

    def summarize_white_light(self, draws: DrawsByBlock) -> tuple[float, ...]:
        named_times = self._times_by_name.items()
        return tuple(
            time for name, time in named_times if name not in draws or draws[name].probability >= 0.5
        )

    def apply_white_light(self, summary: tuple[float, ...] | None) -> Self:
        return replace(self, times=self.times if summary is None else summary, is_searching=False)

    @property
    def _times_by_name(self) -> dict[str, float]:
        return {f"jump{number}": time for number, time in enumerate(self.times, 1)}

    def _locate_step(self, residuals: VisitResiduals, row: int) -> float:
        """Return the time of a step before `row`. An outlier in that gap joins the level that is nearer."""
        first, last = np.searchsorted(self.visit.time, residuals.time[row - 1 : row + 1])
        gap = residuals.all_values[first + 1 : last]
        first += np.sum(np.abs(gap - residuals.values[row - 1]) < np.abs(gap - residuals.values[row]))
        return float(self.visit.time[first : first + 2].mean())

    def _extend_response(self, residuals: VisitResiduals) -> np.ndarray:
        """Add the known steps. An uncertain one remains in the residuals, and must not be found twice."""
        response = residuals.response
        if not self.times:
            return response
        steps = (residuals.time[:, None] >= np.array(self.times)) * _KNOWN_STEP_STD
        # The part that the response already spans would be counted twice.
        steps -= response @ np.linalg.lstsq(response, steps)[0]
        return np.hstack([response, steps[:, steps.std(axis=0) > 0.01 * _KNOWN_STEP_STD]])


def is_inferred_jump(block: Block) -> bool:
    """Return whether `block` is a step that the pilot found. A stated one has a flat prior."""
    return Jumps.find_parameter(block.name) is not None and bool(len(block.prior))


def _find_candidate_rows(residuals: VisitResiduals, response: np.ndarray) -> list[int]:
    """Return the rows at which a step could begin: the best over all points, then the best locally."""
    error = residuals.error
    if len(error) < 4 * _WINDOW_SIZE:
        return []
    directions = np.linalg.qr(response / error[:, None])[0]
    whitened = residuals.values / error
    whitened = whitened - directions @ (directions.T @ whitened)
    global_scores = compute_step_delta_chi2(whitened, 1 / error, directions)
    # Under correlated noise, the nearby points locate a step better than all of them do.
    differences = np.convolve(whitened, np.repeat([1.0, -1.0], _WINDOW_SIZE), "valid")
    local_scores = np.pad(
        (differences / estimate_robust_sigma(differences)) ** 2, (_WINDOW_SIZE, _WINDOW_SIZE - 1)
    )
    is_allowed = ~residuals.contact_mask
    is_allowed[:_MIN_MARGIN] = is_allowed[-_MIN_MARGIN:] = False
    all_scores = (global_scores * is_allowed, local_scores * is_allowed)
    return list(
        dict.fromkeys(int(scores.argmax()) for scores in all_scores if scores.max() > STEP_DELTA_CHI2)
    )
