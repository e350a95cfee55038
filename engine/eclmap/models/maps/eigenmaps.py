"""Eigenmap models: a uniform map plus the first N eigenmaps of one lmax."""

import re
from dataclasses import dataclass

import numpy as np

from eclmap.errors import InputError
from eclmap.geometry import MAX_LMAX
from eclmap.inference.linear import DegenerateModelError
from eclmap.models.basis import Basis
from eclmap.models.maps.base import MapModel

SINGULAR_FLOOR = 1e-8  # of the first singular value, below which an eigencurve is rounding error


@dataclass(frozen=True)
class EigenmapModel(MapModel):
    """LxNy without the components `omitted`. With `lmax` 0 it is the uniform map alone."""

    EXAMPLES = "L2N5, L5N5-E4, uniform"

    lmax: int = 0
    n: int = 0
    omitted: tuple[int, ...] = ()

    @classmethod
    def parse_name(cls, name: str) -> MapModel | None:
        if name.lower() == UNIFORM.name:
            return UNIFORM
        match = re.fullmatch(r"L(\d{1,4})N(\d{1,4})((?:-E\d{1,4})*)", name.upper().replace("−", "-"))
        if not match:
            return None
        lmax = int(match[1])
        n = int(match[2])
        omitted = tuple(sorted({int(number) for number in re.findall(r"\d+", match[3])}))
        if not 1 <= lmax <= MAX_LMAX:
            raise InputError(f"There is no model {name}: lmax must lie between 1 and {MAX_LMAX}.")
        if not 1 <= n <= count_eigencurves(lmax):
            raise InputError(
                f"There is no model {name}: lmax {lmax} has N from 1 to {count_eigencurves(lmax)}."
            )
        if any(not 1 <= number <= n for number in omitted):
            raise InputError(f"There is no model {name}: it can leave out only E1 to E{n}.")
        model = cls(lmax, n, omitted)
        # L5N5-E5 is L5N4, and each model has a single name.
        return model.omit_component(n) if n in omitted else model

    @classmethod
    def list_defaults(cls, lmax: int, n: int) -> list[MapModel]:
        return [UNIFORM, *list_grid_models(lmax, n)]

    @property
    def name(self) -> str:
        suffix = "".join(f"-E{number}" for number in self.omitted)
        return f"L{self.lmax}N{self.n}{suffix}" if self.lmax else "uniform"

    @property
    def parameters(self) -> tuple[str, ...]:
        return tuple(f"c{number}" for number in (0, *self.components))

    @property
    def degree(self) -> int:
        return self.lmax

    @property
    def components(self) -> tuple[int, ...]:
        """The numbers of the eigenmaps that it includes."""
        return tuple(number for number in range(1, self.n + 1) if number not in self.omitted)

    @property
    def parent(self) -> MapModel | None:
        return self.omit_component(self.n) if self.lmax and not self.omitted else None

    def omit_component(self, component: int) -> EigenmapModel:
        """Return the model without the eigenmap numbered `component`."""
        remaining = set(self.components) - {component}
        if not remaining:
            return UNIFORM
        return EigenmapModel(
            self.lmax, max(remaining), tuple(sorted(set(range(1, max(remaining))) - remaining))
        )

    def build_maps(self, basis: Basis) -> np.ndarray:
        uniform = np.eye(1, (self.lmax + 1) ** 2)
        if not self.lmax:
            return uniform
        eigenmaps = basis.eigenmaps[self.lmax]
        rank = np.sum(eigenmaps.singular_values >= SINGULAR_FLOOR * eigenmaps.singular_values[0])
        if null_components := [number for number in self.components if number > rank]:
            raise DegenerateModelError(
                f"E{null_components[0]} of lmax {self.lmax} leaves no trace in this light curve, like any "
                "north–south term on an edge-on orbit. Use fewer components."
            )
        return np.vstack([uniform, eigenmaps.maps[np.array(self.components) - 1]])


UNIFORM = EigenmapModel()


def get_eigenmap_part(model: MapModel) -> EigenmapModel:
    """Return `model` if it consists of eigenmaps. For any other family return UNIFORM, which has none."""
    return model if isinstance(model, EigenmapModel) else UNIFORM


def count_eigencurves(lmax: int) -> int:
    """Return the number of eigencurves of the harmonics up to `lmax`."""
    return (lmax + 1) ** 2 - 1


def get_grid_model(lmax: int, n: int) -> EigenmapModel:
    """Return the model in the grid's row `lmax` that is nearest to column `n`."""
    return EigenmapModel(lmax, max(1, min(n, count_eigencurves(lmax))))


def list_grid_models(lmax: int, n: int) -> list[EigenmapModel]:
    """Return every LxNy up to `lmax` and `n`."""
    return [
        EigenmapModel(x, y) for x in range(1, lmax + 1) for y in range(1, min(n, count_eigencurves(x)) + 1)
    ]
