"""The smooth map: every harmonic up to degree 10, under a prior whose strength and steepness are sampled.

A light curve constrains only some combinations of harmonics. Those are fitted, and the null space is drawn
from the prior given them. The null space is most of what an eigenmap model's interval omits.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product

import numpy as np

from eclmap.geometry import MAX_LMAX
from eclmap.geometry.harmonics import get_degrees_and_orders
from eclmap.models.basis import Basis
from eclmap.models.block import Block
from eclmap.models.maps.base import MapModel
from eclmap.models.maps.terminator import compute_dayside_harmonics
from eclmap.models.parameter import Role
from eclmap.models.prior import MixturePrior
from eclmap.models.term import LinearTerm

# A harmonic of degree l has the prior σ depth × strength × l^−steepness. The part of the map that differs
# between north and south is smaller by the factor `asymmetry`.
STRENGTHS = np.geomspace(0.1, 1.2, 5)
STEEPNESSES = (1.5, 2.0, 2.5, 3.0, 4.0)
ASYMMETRIES = (0.1, 0.3, 0.7)
# The day–night dipole carries this fraction of a Lambertian dayside's higher degrees: 0 is a pure dipole, and
# 1 a dark night side. With no such correlation, shrinking those degrees biases the depth low.
# A larger value biases a pure dipole's depth high.
DIPOLE_COUPLING = 0.5
# The terminator's patterns are the degrees from 3 of max(cos θ, 0)^exponent, with standard normal amplitudes.
# Lower degrees are omitted, since the evidence would then choose too low a strength for the rest of the map.
TERMINATOR_EXPONENTS = (1.0, 0.3)
TERMINATOR_SCALE = 0.4  # the whole pattern's uniform term, in units of depth × strength
_MIN_TERMINATOR_DEGREE = 3
_DAY_NIGHT_INDEX = 2  # of the harmonic Y₁₀
_MIN_SIGNAL_TO_NOISE = 0.4  # of a fitted combination, under the widest power law
_MAX_COMBINATIONS = 60
_HARMONIC_COUNT = (MAX_LMAX + 1) ** 2


@dataclass(frozen=True)
class SmoothMap(MapModel):
    """The pilot's map, which gives every range. Its parameters are the harmonics' coefficients."""

    EXAMPLES = "smooth"
    is_positivity_constrained = False

    @classmethod
    def parse_name(cls, name: str) -> MapModel | None:
        return SMOOTH if name.lower() == SMOOTH.name else None

    @classmethod
    def list_defaults(cls, lmax: int, n: int) -> list[MapModel]:
        return [SMOOTH]

    @property
    def name(self) -> str:
        return "smooth"

    @property
    def degree(self) -> int:
        return MAX_LMAX

    @property
    def parameters(self) -> tuple[str, ...]:
        return ("c0", *(f"y{l}_{m}" for l, m in zip(*get_degrees_and_orders(MAX_LMAX), strict=True) if l))  # noqa: E741

    def build_maps(self, basis: Basis) -> np.ndarray:
        return np.eye(_HARMONIC_COUNT)


SMOOTH = SmoothMap()


@dataclass(frozen=True)
class MapPrior:
    """The prior on the map's non-uniform harmonics, for a planet of this `depth`."""

    depth: float
    maps: np.ndarray  # (combination, harmonic) the map of one unit of each fitted combination
    projections: np.ndarray  # (combination, harmonic) a map's combinations are projections @ map

    @staticmethod
    def from_basis(basis: Basis, depth: float, noise_std: float) -> MapPrior:
        """Return the prior with the combinations that are detectable when each point has `noise_std`."""
        max_stds = _compute_prior_stds(STEEPNESSES[0], ASYMMETRIES[-1])[1:]
        powers, directions = np.linalg.eigh(basis.gram[1:, 1:] * np.outer(max_stds, max_stds))
        count = np.sum(powers * (depth * STRENGTHS[-1]) ** 2 > (_MIN_SIGNAL_TO_NOISE * noise_std) ** 2)
        directions = directions.T[::-1][: np.clip(count, 3, _MAX_COMBINATIONS)]
        # LAPACK's signs differ between processors, and the draws would depend on them.
        directions = directions * np.sign(directions @ np.sqrt(np.arange(1, _HARMONIC_COUNT)))[:, None]
        padding = ((0, 0), (0, 0), (1, 0))
        return MapPrior(depth, *np.pad([directions * max_stds, directions / max_stds], padding))

    def build_term(self, basis: Basis, rows: np.ndarray) -> LinearTerm:
        """Return the term of the fitted combinations, at `rows` of `basis`."""
        shapes = self._cross_covariances @ self.projections.T
        covariances = np.multiply.outer((self.depth * STRENGTHS) ** 2, shapes).reshape(-1, *shapes.shape[1:])
        names = tuple(f"u{number}" for number in range(1, len(self.maps) + 1))
        block = Block("map", Role.PLANET, names, (basis.design @ self.maps.T)[rows])
        return LinearTerm(block, MixturePrior.from_covariances(np.ones(len(covariances)), covariances))

    def draw_harmonics(
        self, mixture_indices: np.ndarray, combinations: np.ndarray, rng: np.random.Generator | None = None
    ) -> np.ndarray:
        """Return maps (draw, harmonic) that have these `combinations` (draw, combination).

        The null space is drawn from the Gaussians `mixture_indices`, or without `rng` is set to its mean.
        """
        factors = _get_prior_factors()
        strength_indices, shape_indices = np.divmod(mixture_indices, len(factors))
        maps = np.zeros((len(mixture_indices), _HARMONIC_COUNT))
        for index in np.unique(shape_indices):
            rows = shape_indices == index
            residuals = combinations[rows]
            if rng is not None:
                normals = rng.standard_normal((len(residuals), factors.shape[1]))
                maps[rows] = self.depth * STRENGTHS[strength_indices[rows], None] * normals @ factors[index]
                residuals = residuals - maps[rows] @ self.projections.T
            cross_covariance = self._cross_covariances[index]
            maps[rows] += residuals @ np.linalg.solve(cross_covariance @ self.projections.T, cross_covariance)
        return maps

    @cached_property
    def _cross_covariances(self) -> np.ndarray:
        """The prior covariances (shape, combination, harmonic), where depth × strength is 1."""
        return self.projections @ _get_prior_covariances()


def _compute_prior_stds(steepness: float, asymmetry: float) -> np.ndarray:
    """Return the power law's σs at a strength of 1. Negative orders are odd from north to south."""
    degree, order = get_degrees_and_orders(MAX_LMAX)
    return np.where(degree > 0, np.maximum(degree, 1) ** -steepness, 0) * np.where(order < 0, asymmetry, 1)


def _build_prior_factor(steepness: float, asymmetry: float) -> np.ndarray:
    """Return the maps (pattern, harmonic) whose amplitudes are standard normal at a strength of 1."""
    degree, _ = get_degrees_and_orders(MAX_LMAX)
    power_law = np.diag(_compute_prior_stds(steepness, asymmetry))
    lambertian = compute_dayside_harmonics(1.0)
    power_law[_DAY_NIGHT_INDEX] += DIPOLE_COUPLING * (degree > 1) * lambertian / lambertian[_DAY_NIGHT_INDEX]
    daysides = np.array([compute_dayside_harmonics(exponent) for exponent in TERMINATOR_EXPONENTS])
    return np.vstack([power_law[1:], TERMINATOR_SCALE * (degree >= _MIN_TERMINATOR_DEGREE) * daysides])


@cache
def _get_prior_factors() -> np.ndarray:
    """Return `_build_prior_factor` (shape, pattern, harmonic) for every steepness and asymmetry."""
    return np.array([_build_prior_factor(*shape) for shape in product(STEEPNESSES, ASYMMETRIES)])


@cache
def _get_prior_covariances() -> np.ndarray:
    """Return the prior covariances (shape, harmonic, harmonic) at a strength of 1."""
    factors = _get_prior_factors()
    return factors.mT @ factors
