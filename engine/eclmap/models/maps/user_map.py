"""A map that the user supplies, such as a circulation model's, with a free amplitude."""

from dataclasses import dataclass, field

import numpy as np

from eclmap.geometry import MAX_LMAX
from eclmap.models.basis import Basis
from eclmap.models.maps.base import MapModel

AMPLITUDE = "amplitude"  # 1 reproduces the map as supplied


@dataclass(frozen=True)
class UserMap(MapModel):
    """The study's [[map]] called `title`. Only a study or its store knows the family's names."""

    EXAMPLES = ""
    # Truncation at degree 10 makes a sharp map negative in places, at any amplitude.
    is_positivity_constrained = False
    has_fixed_shape = True

    title: str
    # (harmonic,) in the channel to be fitted. None for a stored fit, which holds its map.
    coefficients: np.ndarray | None = field(default=None, compare=False, repr=False)
    is_temperature: bool = field(default=False, compare=False, repr=False)

    @classmethod
    def parse_name(cls, name: str) -> MapModel | None:
        return None

    @classmethod
    def list_defaults(cls, lmax: int, n: int) -> list[MapModel]:
        return []

    @property
    def name(self) -> str:
        return self.title

    @property
    def degree(self) -> int:
        return MAX_LMAX

    @property
    def parameters(self) -> tuple[str, ...]:
        return (AMPLITUDE,)

    @property
    def assumes_radius(self) -> bool:
        return self.is_temperature

    def build_maps(self, basis: Basis) -> np.ndarray:
        assert self.coefficients is not None
        return self.coefficients[None]
