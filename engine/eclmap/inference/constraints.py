"""A standard normal truncated by linear inequality constraints: its mode and its approximate shape."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from eclmap.inference.linear import WhitenedProblem


@dataclass(frozen=True)
class LinearConstraints:
    """Linear constraints `normals @ z + offsets >= 0`. `interior_direction` increases the slack of each."""

    normals: np.ndarray  # (constraint, dimension), unit rows
    offsets: np.ndarray  # (constraint,) the slack at the origin, in σ
    interior_direction: np.ndarray  # (dimension,)

    def compute_slack(self, z: np.ndarray) -> np.ndarray:
        """Return the slack (…, constraint), in σ, at `z` (…, dimension). A negative slack is a violation."""
        return z @ self.normals.T + self.offsets

    def change_coordinates(self, origin: np.ndarray, transform: np.ndarray) -> LinearConstraints:
        """Return the same constraints on y, where z = `origin + transform @ y`."""
        normals = self.normals @ transform
        norms = np.sqrt(np.einsum("ij,ij->i", normals, normals))
        direction = np.linalg.solve(transform, self.interior_direction)
        return LinearConstraints(
            normals / norms[:, None],
            self.compute_slack(origin) / norms,
            direction / np.linalg.norm(direction),
        )

    def select(self, selection: np.ndarray) -> LinearConstraints:
        """Return the constraints at `selection`, which is a mask or an array of indices."""
        return LinearConstraints(self.normals[selection], self.offsets[selection], self.interior_direction)

    def drop_distant(self, mode: np.ndarray) -> LinearConstraints:
        """Drop the constraints so far from `mode` that they exclude less than 1e-14 of the probability."""
        return self.select(self.compute_slack(mode) < 8 + np.sqrt(len(mode)))

    def find_mode(self) -> np.ndarray:
        """Return the feasible z (dimension,) nearest the origin (Lawson & Hanson 1974, chapter 23)."""
        dimension_count = len(self.interior_direction)
        if not (self.offsets < 0).any():
            return np.zeros(dimension_count)
        # Solve at a scale near 1, since the solution's error grows with the square of its norm.
        scale = -self.offsets.min()
        matrix = np.vstack([self.normals.T, -self.offsets / scale])
        target = np.eye(dimension_count + 1)[-1]
        residual = matrix @ nnls(matrix, target, maxiter=100 * dimension_count + 1000)[0] - target
        z = -residual[:-1] / residual[-1] * scale
        # Remove any violation that rounding has left.
        step = (-self.compute_slack(z) / (self.normals @ self.interior_direction)).max()
        return z + self.interior_direction * max(0.0, step)

    def fit_ellipsoid(self, mode: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return an interior point and a matrix A such that Normal(point, A Aᵀ) approximates the posterior.

        This is Laplace's approximation with a logarithmic barrier for each constraint, found by damped Newton
        steps from near `mode`.
        """
        z = mode + self.interior_direction
        stacked = np.vstack([np.eye(len(z)), self.normals / self.compute_slack(z)[:, None]])
        axes = np.linalg.inv(np.linalg.qr(stacked, mode="r"))
        for barrier_weight in (0.3, 0.04):
            for _ in range(50):
                barrier_gradients = self.normals / self.compute_slack(z)[:, None]
                # In the previous iteration's axes the Hessian is well conditioned, however thin the region.
                projected = barrier_gradients @ axes
                hessian = axes.T @ axes + barrier_weight * projected.T @ projected
                axes = axes @ np.linalg.inv(np.linalg.cholesky(hessian)).T
                descent = axes.T @ (barrier_weight * barrier_gradients.sum(axis=0) - z)
                if descent @ descent < barrier_weight:
                    break
                step = axes @ descent
                z = z + step / max(1.0, -1.5 * (barrier_gradients @ step).min(initial=0.0))
        return z, axes


def build_positivity_constraints(problem: WhitenedProblem, intensity: np.ndarray) -> LinearConstraints:
    """Return the constraints `intensity @ parameters >= 0` on the last parameters of `problem`.

    `intensity` is (cell, parameter), with a positive first column. The result is in the last dimensions of z.
    """
    count = intensity.shape[1]
    constraints = LinearConstraints(intensity, np.zeros(len(intensity)), np.eye(count)[0])
    return constraints.change_coordinates(problem.mean[-count:], problem.transform[-count:, -count:])
