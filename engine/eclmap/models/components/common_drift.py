"""Ramps and a slope that recur in every visit, as an instrument's do.

A drift too faint to detect in one visit would otherwise add up over many, and bias the map.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from eclmap.models.block import Block
from eclmap.models.components.base import DrawsByBlock, ParameterDraws, SharedComponent
from eclmap.models.components.visit_data import VisitData
from eclmap.models.parameter import PPM, Parameter, Role
from eclmap.models.prior import MixturePrior
from eclmap.models.term import LinearTerm
from eclmap.study.schema import Study

_BLOCK_NAME = "common drift"
_WIDTHS_PPM = (1, 30, 100, 300, 1000)  # the first is negligible, and represents no drift
_RAMP_HOURS = np.array([0.08, 0.25, 0.75])
_SLOPE_HOURS = 3.0  # half a typical visit, over which the slope's column rises by 1
_RAMPS = tuple(
    Parameter(f"common_ramp{number}", Role.SYSTEMATICS, "ppm", f"common {60 * hours:.0f}-minute ramp", None)
    for number, hours in enumerate(_RAMP_HOURS, 1)
)
_SLOPE = Parameter("common_slope", Role.SYSTEMATICS, "ppm/h", "common slope", "a drift that the visits share")


@dataclass(frozen=True)
class CommonDrift(SharedComponent):
    """Fitted where at least two visits leave their ramp or baseline to be inferred."""

    ORDER = 20
    PARAMETERS = (*_RAMPS, _SLOPE)

    columns: np.ndarray  # (point, parameter)

    @classmethod
    def from_visits(cls, study: Study, visits: Sequence[VisitData]) -> Self | None:
        visit_columns = []
        for visit in visits:
            hours = 24 * (visit.time - visit.span[0])
            ramps = np.exp(-hours[:, None] / _RAMP_HOURS) * (visit.settings.ramp is None)
            columns = np.column_stack([ramps, hours / _SLOPE_HOURS * (visit.settings.baseline is None)])
            visit_columns.append(columns - columns.mean(axis=0))
        return cls(np.vstack(visit_columns)) if sum(columns.any() for columns in visit_columns) >= 2 else None

    def build_terms(self) -> Iterator[LinearTerm]:
        names = tuple(parameter.name for parameter in self.PARAMETERS)
        variances = np.outer(np.square(PPM * np.array(_WIDTHS_PPM)), np.ones(len(names)))
        weights = np.array([len(_WIDTHS_PPM) - 1, *np.ones(len(_WIDTHS_PPM) - 1)])
        yield LinearTerm(
            Block(_BLOCK_NAME, Role.SYSTEMATICS, names, self.columns), MixturePrior(weights, variances)
        )

    def summarize_draws(self, draws: DrawsByBlock) -> Iterator[ParameterDraws]:
        is_present = draws[_BLOCK_NAME].mixture_indices > 0
        for row in super().summarize_draws(draws):
            values = row.draws / _SLOPE_HOURS if row.parameter is _SLOPE else row.draws
            yield row._replace(draws=np.where(is_present, values, np.nan))
