"""The interface of a model of the planet's light."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from eclmap.geometry.design import compute_axis_tilt, compute_phase_curves
from eclmap.models.basis import Basis


class MapModel(ABC):
    """A flux that is linear in its parameters, of which the first scales a map that is positive everywhere.

    Each family of models is a frozen dataclass in this package.
    """

    EXAMPLES: ClassVar[str]  # of the family's names, for error messages
    has_map: ClassVar[bool] = True
    is_positivity_constrained: ClassVar[bool] = True  # whether the study's `positive` applies
    has_fixed_shape: ClassVar[bool] = False  # whether only its amplitude is fitted

    @classmethod
    @abstractmethod
    def parse_name(cls, name: str) -> MapModel | None:
        """Return the family's model called `name`, or None if `name` is not of the family's form."""

    @classmethod
    @abstractmethod
    def list_defaults(cls, lmax: int, n: int) -> list[MapModel]:
        """Return the family's models that are fitted by default, for a grid up to `lmax` and `n`."""

    @property
    @abstractmethod
    def name(self) -> str:
        """Its unique name, for users and in the store."""

    @property
    @abstractmethod
    def parameters(self) -> tuple[str, ...]:
        """The names of the planet's parameters."""

    @abstractmethod
    def build_maps(self, basis: Basis) -> np.ndarray:
        """Return the map (parameter, harmonic) that each parameter scales."""

    @property
    @abstractmethod
    def degree(self) -> int:
        """The highest degree of a harmonic in its maps."""

    @property
    def assumes_radius(self) -> bool:
        """Whether its maps depend on the study's `rp_rs`, so that its parameters need the fitted one."""
        return False

    @property
    def parent(self) -> MapModel | None:
        """The next simpler model, with which the `steps` table compares it."""
        return None

    def compute_light_curves(self, basis: Basis, points: np.ndarray, maps: np.ndarray) -> np.ndarray:
        """Return the planet's flux (point, parameter) at `points` for each of `maps`."""
        return (basis.design[:, : maps.shape[1]] @ maps.T)[basis.get_rows(points)]

    def compute_unocculted_flux(self, basis: Basis, longitude: np.ndarray, maps: np.ndarray) -> np.ndarray:
        """Return the flux (longitude, parameter) of `maps` at each sub-observer `longitude`, in radians."""
        return compute_phase_curves(longitude, compute_axis_tilt(basis.orbit), self.degree) @ maps.T
