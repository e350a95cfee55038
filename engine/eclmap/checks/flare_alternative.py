"""How much of a map's gain a flare could explain.

A map can absorb a flare in ingress or egress, and the pilot then lists none. A model with no map would.
"""

from dataclasses import dataclass

import numpy as np

from eclmap.fitting.problem import ChannelProblem
from eclmap.inference.linear import WhitenedProblem
from eclmap.inference.marginal import MarginalModel
from eclmap.models.basis import Basis
from eclmap.models.maps.smooth import SMOOTH
from eclmap.models.transients.screen import estimate_flare_log_odds
from eclmap.observation.observation import Observation
from eclmap.study.schema import Study


@dataclass(frozen=True)
class FlareAlternative:
    """One further flare in each visit of `problem` for which `study` leaves the transients to the search."""

    study: Study
    observation: Observation
    problem: ChannelProblem
    basis: Basis

    def compute_gain(self, null_solution: WhitenedProblem) -> float:
        """Return the log evidence that such flares add to `null_solution`, less what they add to `smooth`."""
        smooth_solution = self.problem.solve_blocks(self.problem.build_blocks(SMOOTH, self.basis))
        return max(self._compute_log_factor(null_solution) - self._compute_log_factor(smooth_solution), 0.0)

    def _compute_log_factor(self, solution: WhitenedProblem) -> float:
        total = 0.0
        for segment, noise in zip(solution.segments, self.problem.noise.models, strict=True):
            section = self.observation.sections[self.problem.visit[segment.rows.start]]
            if isinstance(self.study.visits[section].transients, tuple):
                continue
            residual = solution.residual[segment.rows]
            model = MarginalModel(np.column_stack([residual, segment.hat_directions]), residual @ residual)
            time = self.observation.time[self.problem.points[segment.rows]]
            total += np.logaddexp(0.0, estimate_flare_log_odds(time, model, noise))
        return float(total)
