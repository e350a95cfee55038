"""Starspot crossings during a transit: Gaussian bumps along the transit chord."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from eclmap.models.block import Block
from eclmap.models.components.base import VisitComponent
from eclmap.models.components.visit_data import VisitData
from eclmap.models.parameter import Role
from eclmap.models.prior import MixturePrior
from eclmap.models.term import LinearTerm

_WIDTHS = (0.003, 0.01, 0.03, 0.1)  # of a bump's height, over the transit depth
_SPOT_RADIUS = 2  # bumps on either side of a single spot: the planet's diameter


@dataclass(frozen=True)
class SpotCrossings(VisitComponent):
    """No spots, spots along the whole chord, or a single one.

    If all bumps always had one prior width, a single deep spot would be shrunk and would bias the orbit.
    """

    transit_shape: np.ndarray  # (point,) the occulted flux over `depth`
    depth: float
    ingress_duration: float  # days: the shortest crossing, in which the planet moves by its diameter

    @classmethod
    def from_visit(cls, visit: VisitData) -> None:
        """Only the transit fit adds this component."""

    def build_terms(self) -> Iterator[LinearTerm]:
        days = self.visit.days_since_epoch
        in_transit = days[self.transit_shape > 0]
        spacing = self.ingress_duration / 2
        centers = np.arange(in_transit[0], in_transit[-1] + spacing, spacing)
        bumps = np.exp(-0.5 * ((days[:, None] - centers) / (self.ingress_duration / 3)) ** 2)
        columns = bumps * self.transit_shape[:, None]
        block = Block("spots", Role.SYSTEMATICS, ("spot",) * len(centers), columns, self.visit.index)

        indices = np.arange(len(centers))
        variances = (self.depth * np.array(_WIDTHS)) ** 2
        whole_chord = np.outer(variances, np.ones(len(centers)))
        spot_masks = np.abs(indices - indices[::2, None]) <= _SPOT_RADIUS
        single_spot = np.concatenate([variance * spot_masks for variance in variances[-2:]])
        counts = [1, len(whole_chord), len(single_spot)]
        weights = np.repeat(np.array([0.5, 0.25, 0.25]) / counts, counts)
        yield LinearTerm(
            block, MixturePrior(weights, np.vstack([np.zeros(len(centers)), whole_chord, single_spot]))
        )
