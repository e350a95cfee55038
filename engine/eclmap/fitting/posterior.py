"""The posterior draws of one fit, as the store holds them."""

from dataclasses import dataclass

import numpy as np

from eclmap.inference.linear import draw_unconstrained_normals
from eclmap.models.parameter import Role


@dataclass(frozen=True)
class Posterior:
    """Draws, as single-precision offsets from the best fit in whitened units, where rounding is harmless."""

    names: tuple[str, ...]
    roles: tuple[Role, ...]  # of each parameter
    best_fit: np.ndarray  # (parameter,)
    transform: np.ndarray  # (parameter, parameter)
    offsets: np.ndarray  # (draw, parameter) of the last parameters, four chains one after another
    maps: np.ndarray  # (planet parameter, harmonic); without rows for a model that has no map
    seed: int = 0  # of the standard normals that are the offsets of any earlier parameters

    @property
    def all_offsets(self) -> np.ndarray:
        """The offsets of every parameter, shaped (draw, parameter)."""
        draw_count, sampled_count = self.offsets.shape
        normals = draw_unconstrained_normals(self.seed, draw_count, len(self.best_fit) - sampled_count)
        return np.hstack([normals, self.offsets])

    @property
    def draws(self) -> np.ndarray:
        """The parameters, shaped (draw, parameter)."""
        return self.best_fit + self.all_offsets @ self.transform.T

    def get_indices(self, role: Role) -> np.ndarray:
        """Return the indices of the parameters that have `role`."""
        return np.flatnonzero([other is role for other in self.roles])

    def get_planet_parameters(self, parameters: np.ndarray) -> np.ndarray:
        """Return the planet's part of `parameters` (…, parameter), over the fitted stellar level.

        It includes any factor that the light curve does not show: the dilution and the visits' scatter.
        """
        level = parameters[..., self.get_indices(Role.LEVEL)].sum(axis=-1, keepdims=True)
        log_factor = parameters[..., self.get_indices(Role.FLUX_FACTOR)].sum(axis=-1, keepdims=True)
        return parameters[..., self.get_indices(Role.PLANET)] * np.exp(log_factor) / (1 + level)

    def get_orbit_change(self, parameters: np.ndarray, name: str) -> np.ndarray:
        """Return the change (…) from the study's orbit value `name` in `parameters` (…, parameter)."""
        return parameters[..., np.equal(self.names, f"delta_{name}")].sum(axis=-1)
