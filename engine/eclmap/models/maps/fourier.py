"""Fourier models: a uniform disc's eclipse times a series in orbital phase. They have no map."""

from dataclasses import dataclass

import numpy as np

from eclmap.geometry.harmonics import build_fourier_basis
from eclmap.models.basis import Basis
from eclmap.models.maps.base import MapModel


@dataclass(frozen=True)
class FourierModel(MapModel):
    """The null model for a map: it fits the phase curve, but not the shape of ingress and egress."""

    EXAMPLES = "fourier1, fourier2"
    has_map = False
    is_positivity_constrained = False

    order: int

    @classmethod
    def parse_name(cls, name: str) -> MapModel | None:
        return next((model for model in FOURIER_MODELS if model.name == name.lower()), None)

    @classmethod
    def list_defaults(cls, lmax: int, n: int) -> list[MapModel]:
        return list(FOURIER_MODELS)

    @property
    def name(self) -> str:
        return f"fourier{self.order}"

    @property
    def degree(self) -> int:
        return 0

    @property
    def parameters(self) -> tuple[str, ...]:
        return (
            "c0",
            *(f"{function}{order}" for order in range(1, self.order + 1) for function in ("cos", "sin")),
        )

    def build_maps(self, basis: Basis) -> np.ndarray:
        return np.empty((0, 1))

    def compute_light_curves(self, basis: Basis, points: np.ndarray, maps: np.ndarray) -> np.ndarray:
        rows = basis.get_rows(points)
        return basis.design[rows, :1] * self.compute_unocculted_flux(basis, basis.longitude[rows], maps)

    def compute_unocculted_flux(self, basis: Basis, longitude: np.ndarray, maps: np.ndarray) -> np.ndarray:
        return build_fourier_basis(-longitude, self.order)


FOURIER_MODELS = (FourierModel(1), FourierModel(2))
