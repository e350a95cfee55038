"""A visit's mean flux."""

from collections.abc import Iterator

import numpy as np

from eclmap.models.block import Block
from eclmap.models.components.base import VisitComponent
from eclmap.models.parameter import Role
from eclmap.models.prior import FlatPrior
from eclmap.models.term import LinearTerm


class Level(VisitComponent):
    """The first column of every visit. The other components have mean 0, so it is the systematics' mean."""

    ORDER = 0

    def build_terms(self) -> Iterator[LinearTerm]:
        ones = np.ones((len(self.visit.time), 1))
        block = Block("level", Role.SYSTEMATICS, ("level",), ones, self.visit.index)
        yield LinearTerm(block, FlatPrior(), is_stated=True)
