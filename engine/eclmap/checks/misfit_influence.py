"""How far a misfit could move the depth and the map's dipoles, from the solved linear problem.

In the whitened coordinates z the posterior is a standard normal, and a quantity is g·z for a unit vector g.
With the Jacobian J and the residuals r, excluding the points S changes z by −(I − J_SᵀJ_S)⁻¹·J_Sᵀr_S.
Adding free columns T changes it by −A·(TᵀT − AᵀA)⁻¹·Tᵀr, where A = JᵀT. Both are linear in the points.
"""

from dataclasses import dataclass

import numpy as np

from eclmap.checks.residuals import Residuals
from eclmap.inference.linear import LEVERAGE_TOLERANCE, Segment, WhitenedProblem
from eclmap.models.maps.smooth import SMOOTH

_DIPOLES = {"east–west dipole": "y1_1", "north–south dipole": "y1_-1"}
QUANTITY_LABELS = ("depth", *_DIPOLES)
_MIN_BIN_COUNT = 8  # fewer do not estimate a variance


@dataclass(frozen=True)
class Refit:
    """A change to the fit. `shift` and `added_variance` are shaped (quantity,), in each quantity's σ."""

    residual: np.ndarray  # (point,) whitened
    shift: np.ndarray
    added_variance: np.ndarray


@dataclass(frozen=True)
class MisfitInfluence:
    """The response of the quantities in `QUANTITY_LABELS` to changes in the data or the model."""

    solution: WhitenedProblem
    gradients: np.ndarray  # (parameter, quantity) the unit vectors g

    @staticmethod
    def from_residuals(residuals: Residuals) -> MisfitInfluence:
        """Return the influence in the smooth map's fit, whose last parameters are the map's."""
        maps = residuals.channel_problem.smooth_maps
        depths = SMOOTH.compute_unocculted_flux(residuals.basis, np.zeros(1), maps)
        dipoles = maps.T[[SMOOTH.parameters.index(name) for name in _DIPOLES.values()]]
        gradients = (np.vstack([depths, dipoles]) @ residuals.solution.transform[-len(maps) :]).T
        # An edge-on orbit has no north–south signal, so that gradient may be 0.
        norms = np.maximum(np.linalg.norm(gradients, axis=0), 1e-300)
        return MisfitInfluence(residuals.solution, gradients / norms)

    def exclude_points(self, excluded_mask: np.ndarray) -> Refit:
        """Return the fit without the points in `excluded_mask` (point,)."""
        # The tolerance regularizes a parameter that only the excluded points constrain.
        precision = (1 + LEVERAGE_TOLERANCE) * np.eye(len(self.gradients))
        projection = np.zeros(len(precision))
        for segment in self.solution.segments:
            if (mask := excluded_mask[segment.rows]).any():
                q = segment.q[mask]
                precision -= segment.mixing.T @ (q.T @ q @ segment.mixing)
                projection += self.solution.residual[segment.rows][mask] @ q @ segment.mixing
        solved = np.linalg.solve(precision, np.column_stack([-projection, self.gradients]))
        z = solved[:, 0]
        added_variance = np.maximum(np.sum(self.gradients * solved[:, 1:], axis=0) - 1, 0)
        return Refit(self.solution.compute_residuals(z), z @ self.gradients, added_variance)

    def add_columns(self, segment: Segment, columns: np.ndarray) -> tuple[float, np.ndarray]:
        """Fit the whitened `columns` (row, column) of `segment` with flat priors.

        Return the decrease in χ², and the shift (quantity,) in σ.
        """
        columns = columns / np.maximum(np.linalg.norm(columns, axis=0), 1e-300)
        overlap = segment.mixing.T @ (segment.q.T @ columns)
        projection = self.solution.residual[segment.rows] @ columns
        precision = columns.T @ columns - overlap.T @ overlap + LEVERAGE_TOLERANCE * np.eye(len(projection))
        amplitudes = np.linalg.solve(precision, projection)
        return float(projection @ amplitudes), -(overlap @ amplitudes) @ self.gradients

    def estimate_excess_variance(self, residual: np.ndarray, excluded_mask: np.ndarray) -> np.ndarray:
        """Return the variance (quantity,) that scatter beyond the noise model adds, in σ².

        Each visit's excess in `residual` (point,), outside `excluded_mask`, is weighted by that visit's
        contribution to the quantity's variance.
        """
        variance = np.zeros(len(QUANTITY_LABELS))
        for segment in self.solution.segments:
            weight = np.sum(np.square(segment.mixing @ self.gradients), axis=0)
            variance += weight * _estimate_excess(residual[segment.rows][~excluded_mask[segment.rows]])
        return variance


def _estimate_excess(residual: np.ndarray) -> float:
    """Return the greatest excess over 1 of the variance of binned `residual`, less two standard errors."""
    excess = 0.0
    length = 1
    while (count := len(residual) // length) >= _MIN_BIN_COUNT:
        sums = residual[: count * length].reshape(count, length).sum(axis=1)
        excess = max(excess, float(np.mean(sums**2)) / length - 1 - 2 * np.sqrt(2 / count))
        length *= 4
    return excess
