"""Linear trends with further columns of the data file, and the steps between separately scaled segments."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from eclmap.models.block import Block
from eclmap.models.components import jumps
from eclmap.models.components.base import VisitComponent
from eclmap.models.parameter import PPM, Parameter, Role
from eclmap.models.prior import FlatPrior, GaussianPrior, MixturePrior
from eclmap.models.term import LinearTerm
from eclmap.study.schema import SEGMENT_STEP_PREFIX

REGRESSORS_GROUP = "regressors"
SEGMENT_STEPS_GROUP = "segment steps"
_PREFIX = "by_"
# A visit's regressors share one width, so collinear columns are no error.
_INFERRED_PRIOR = MixturePrior.from_widths((10, 30, 100, 300, 1000), probability=0.5)
_STATED_PRIOR = MixturePrior.from_widths((10, 30, 100, 300, 1000, 3000, 10_000, 100_000))


class Regressors(VisitComponent):
    """The coefficient `by_NAME` is the change in flux for one standard deviation of the column NAME."""

    ORDER = 40

    @classmethod
    def find_parameter(cls, name: str) -> Parameter | None:
        if not name.startswith(_PREFIX):
            return None
        column = name.removeprefix(_PREFIX)
        parameter = Parameter(name, Role.SYSTEMATICS, "ppm", f"trend with {column}", "a {label}")
        if column.startswith(SEGMENT_STEP_PREFIX):
            label = f"step at segment {column.removeprefix(SEGMENT_STEP_PREFIX)}"
            return replace(parameter, label=label, parent_group=SEGMENT_STEPS_GROUP)
        return replace(parameter, parent_group=REGRESSORS_GROUP, column=column)

    def build_terms(self) -> Iterator[LinearTerm]:
        is_stated = self.visit.settings.regressors is not None
        grouped = []
        for column, values in self.visit.regressors.items():
            if column.startswith(SEGMENT_STEP_PREFIX):
                # The step is known to exist: the segments' levels were matched on a few points only.
                prior = GaussianPrior(PPM * jumps.WIDTHS_PPM[-1])
                yield LinearTerm(self._build_block(_PREFIX + column, [column]), prior)
            elif is_stated and not (self.visit.infer and np.ptp(values)):
                # Under a flat prior, the pilot rejects a constant column.
                yield LinearTerm(self._build_block(_PREFIX + column, [column]), FlatPrior(), is_stated=True)
            else:
                grouped.append(column)
        if grouped:
            yield LinearTerm(
                self._build_block(REGRESSORS_GROUP, grouped),
                _STATED_PRIOR if is_stated else _INFERRED_PRIOR,
                is_stated,
            )

    def _build_block(self, name: str, column_names: list[str]) -> Block:
        values = np.column_stack([self.visit.regressors[column] for column in column_names])
        block = self.visit.build_block(name, [_PREFIX + column for column in column_names], values)
        scales = np.where(np.ptp(values, axis=0), values.std(axis=0), np.inf)
        return replace(block, columns=block.columns / scales)
