"""What a component is built from."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from eclmap.geometry.orbit import Orbit
from eclmap.models.block import Block
from eclmap.models.parameter import Role
from eclmap.study.schema import Visit


@dataclass(frozen=True)
class VisitData:
    """One visit's fitted points in one channel, and what the study states about them."""

    index: int
    time: np.ndarray  # (point,) days, as in the file
    days_since_epoch: np.ndarray  # (point,)
    span: tuple[float, float]  # the `time` of the visit's first and last points, in any channel
    cadence: float  # days
    regressors: dict[str, np.ndarray]  # (point,) by column name
    settings: Visit  # in which None asks for a term to be inferred
    infer: bool  # the study's fit.infer
    orbit: Orbit  # the study's
    detector: str | None = None  # one of DETECTORS, stated or recognised
    detector_series: dict[str, np.ndarray] = field(default_factory=dict)  # (point,) as in DetectorState

    def build_block(self, name: str, parameters: Sequence[str], columns: np.ndarray) -> Block:
        """Return a block of `columns` (point, column) minus their means, which belong to the level."""
        return Block(name, Role.SYSTEMATICS, tuple(parameters), columns - columns.mean(axis=0), self.index)
