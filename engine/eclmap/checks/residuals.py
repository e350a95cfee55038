"""The smooth map's residuals: the input of the data checks, which need no other model and no store."""

from dataclasses import dataclass

import numpy as np

from eclmap.fitting.problem import ChannelProblem
from eclmap.geometry.contacts import compute_contacts
from eclmap.geometry.orbit import Orbit
from eclmap.inference.linear import LEVERAGE_TOLERANCE, WhitenedProblem
from eclmap.models.basis import Basis
from eclmap.models.maps.smooth import SMOOTH
from eclmap.observation.observation import Observation


@dataclass(frozen=True)
class Residuals:
    """One channel's fit of the smooth map. Arrays are shaped (point,), over the fitted points."""

    channel_problem: ChannelProblem
    basis: Basis
    solution: WhitenedProblem
    time: np.ndarray  # in the file's time system
    days_since_epoch: np.ndarray  # relative to the pilot's fitted epoch
    clipped_count: int  # outliers that the pilot excluded
    has_errors: np.ndarray  # whether the point's file provides errors

    @staticmethod
    def from_problem(
        channel_problem: ChannelProblem, basis: Basis, observation: Observation, stated_orbit: Orbit
    ) -> Residuals:
        """Solve the smooth map. `observation` holds only this channel, and `stated_orbit` is the study's."""
        points = channel_problem.points
        epoch_shift = channel_problem.orbit.epoch - stated_orbit.epoch
        return Residuals(
            channel_problem,
            basis,
            solution=channel_problem.solve_blocks(channel_problem.build_blocks(SMOOTH, basis)),
            time=observation.time[points],
            days_since_epoch=observation.days_since_epoch[points] - epoch_shift,
            clipped_count=int(observation.used(0).sum()) - len(points),
            has_errors=np.isfinite(observation.error[0, points]),
        )

    @property
    def innovations(self) -> np.ndarray:
        """The whitened residuals, in σ: any correlated noise predicted by earlier points is subtracted."""
        return self.solution.residual

    @property
    def loo_residuals(self) -> np.ndarray:
        """The standardized leave-one-out residuals of the innovations."""
        return self.innovations / np.sqrt(np.maximum(1 - self.solution.leverage, LEVERAGE_TOLERANCE))

    @property
    def ingress_duration(self) -> float:
        """The duration of ingress, in days."""
        return compute_contacts(self.basis.orbit).ingress_duration

    def assign_time_bins(self, width: float, phase: float = 0.0) -> np.ndarray:
        """Return each point's index among the non-empty bins of `width` days.

        Each visit starts a new bin, at the fraction `phase` of that bin's width.
        """
        visit = self.channel_problem.visit
        days = self.days_since_epoch
        bins = np.floor((days - days[np.searchsorted(visit, visit)]) / width + phase)
        return np.concatenate([[0], np.cumsum((np.diff(bins) != 0) | (np.diff(visit) != 0))])
