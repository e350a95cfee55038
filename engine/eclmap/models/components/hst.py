"""HST's systematics: WFC3's charge traps fill in each orbit, and the telescope's focus breathes.

A hook is exp(−t/τ) from an orbit's first exposure. As for a ramp, τ is chosen from a grid, and the derivative
by log τ covers the time scales between.
"""

from collections.abc import Iterator
from typing import Self

import numpy as np

from eclmap.models.components.base import DrawsByBlock, ParameterDraws, VisitComponent
from eclmap.models.components.column_groups import (
    WIDTHS_PPM,
    build_group_term,
    build_polynomial_term,
    define_detector_parameter,
    summarize_rms,
)
from eclmap.models.components.visit_data import VisitData
from eclmap.models.parameter import MINUTES_PER_DAY, PPM
from eclmap.models.term import LinearTerm

_SCAN_OFFSET = define_detector_parameter(
    "scan_offset", "offset between scan directions", "a scan offset of {value}"
)
_HOOK = define_detector_parameter("hook", "hook in each orbit", "hooks of {value} over {time}")
_HOOK_TIME = _HOOK.derive_time_parameter("min", "time scale of the hooks")
_FIRST_HOOK = define_detector_parameter(
    "hook_first", "further hook in the first orbit", "a {label} of {value}"
)
_HOOK_CHANGES = define_detector_parameter("hook_changes", "changes of the hook between orbits", None)
_FIRST_EXPOSURE = define_detector_parameter("first_exposure", "offset of each orbit's first exposure", None)
_BREATHING = define_detector_parameter("breathing", "breathing")

_GRID_RATIO = 1.7
_HOOK_MINUTES = 2.0 * _GRID_RATIO ** np.arange(7)
_TYPICAL_MINUTES = 10.0
_HOOK_WIDTHS_PPM = WIDTHS_PPM[2:]
_BREATHING_DEGREE = 4
_MAX_CHANGED_ORBITS = 12  # bounds the columns of a long visit


class Hst(VisitComponent):
    """`breathing` and `hook_changes` are rms values. The other rows are heights, and a hook's is negative."""

    ORDER = 45
    PARAMETERS = (_SCAN_OFFSET, _HOOK, _HOOK_TIME, _FIRST_HOOK, _HOOK_CHANGES, _FIRST_EXPOSURE, _BREATHING)

    @classmethod
    def from_visit(cls, visit: VisitData) -> Self | None:
        return cls(visit) if visit.detector == "hst" else None

    def build_terms(self) -> Iterator[LinearTerm]:
        visit = self.visit
        series = visit.detector_series
        minutes = MINUTES_PER_DAY * series["orbit_days_since_start"][:, None]
        if "scan_direction" in series:
            directions = series["scan_direction"][:, None]
            yield from build_group_term(visit, _SCAN_OFFSET, directions, widths_ppm=(100, 1000, 10000))
        phase = minutes / _HOOK_MINUTES
        hooks = np.stack([np.exp(-phase), phase * np.exp(-phase)], axis=-1).reshape(len(phase), -1)
        shapes = np.kron(np.eye(len(_HOOK_MINUTES)), [1, 0.5 * np.log(_GRID_RATIO)])
        yield from build_group_term(visit, _HOOK, hooks, shapes, 0.9, _HOOK_WIDTHS_PPM)
        # The first orbit's further hook has its own time scale, or is a sum over several.
        shapes = np.vstack([shapes, np.resize([1, 0, 0, 0], shapes.shape[1])])
        first_hooks = hooks * (series["orbit_index"][:, None] == 0)
        yield from build_group_term(visit, _FIRST_HOOK, first_hooks, shapes, 0.6, _HOOK_WIDTHS_PPM[1:])
        changes = self._build_hook_changes(minutes[:, 0])
        yield from build_group_term(visit, _HOOK_CHANGES, changes, widths_ppm=WIDTHS_PPM[1:-1])
        is_first = minutes < 0.5 * MINUTES_PER_DAY * visit.cadence
        yield from build_group_term(visit, _FIRST_EXPOSURE, 1.0 * is_first, widths_ppm=_HOOK_WIDTHS_PPM)
        phase = series["orbit_days_since_nominal_start"]
        yield from build_polynomial_term(visit, _BREATHING, [phase], _BREATHING_DEGREE)

    def summarize_draws(self, draws: DrawsByBlock) -> Iterator[ParameterDraws]:
        for term in self.terms:
            row = summarize_rms(self, term, draws)
            if row.parameter in (_BREATHING, _HOOK_CHANGES):
                yield row
                continue
            coefficients = draws[term.block.name].coefficients / PPM
            amplitudes = coefficients[:, ::2]  # a hook's other columns are derivatives, and start at 0
            heights = np.where(np.isfinite(row.draws), amplitudes.sum(axis=1), np.nan)
            yield row._replace(draws=heights)
            if row.parameter is _HOOK:
                log_shifts = np.clip(coefficients[:, 1::2].sum(axis=1) / heights, -0.5, 0.5)
                minutes = _HOOK_MINUTES[np.abs(amplitudes).argmax(axis=1)] * np.exp(log_shifts)
                yield ParameterDraws(_HOOK_TIME, minutes, row.is_stated)

    def _build_hook_changes(self, minutes: np.ndarray) -> np.ndarray:
        """Return a hook (point, orbit) for the second orbit, whose traps still fill, and each late one."""
        index = self.visit.detector_series["orbit_index"]
        orbits = np.unique(index[self.visit.detector_series["orbit_is_late"] | (index == 1)])
        columns = np.exp(-minutes[:, None] / _TYPICAL_MINUTES) * (
            index[:, None] == orbits[:_MAX_CHANGED_ORBITS]
        )
        return np.asarray(columns / columns.max(axis=0))
