"""The true map of a trial, its light curve, and the dayside cells on which a fitted map is scored."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from benchmarks import truths
from benchmarks.planets import Planet
from eclmap import Orbit
from eclmap.geometry.design import compute_axis_tilt, compute_phase_curves
from eclmap.geometry.harmonics import (
    build_fourier_basis,
    build_intensity_matrix,
    build_sphere_quadrature,
    evaluate_harmonics,
    to_unit_vectors,
)
from eclmap.simulation.true_maps import compute_planet_flux, compute_true_offsets

_LAT, _LON = np.meshgrid(np.arange(-82.5, 90, 15), np.arange(-82.5, 90, 15))
CELL_AREAS = np.cos(np.radians(_LAT)).ravel() / np.cos(np.radians(_LAT)).sum()
CELL_MATRIX = np.pi * build_intensity_matrix(_LAT, _LON, 10).reshape(len(CELL_AREAS), -1)


@dataclass(frozen=True)
class TrueMap:
    """A planet with its true orbit, and its map."""

    planet: Planet
    coefficients: np.ndarray  # (harmonic,) to degree 10
    cells: np.ndarray  # (cell,) without truncation

    def compute_quantities(self) -> dict[str, float]:
        """Return the true depth in ppm, and the peaks in degrees."""
        return compute_true_offsets(self.coefficients) | {"depth": self.planet.depth}

    def compute_flux(
        self, days: np.ndarray, with_map: bool, exposure_days: float | None = None
    ) -> np.ndarray:
        """Return the planet's flux at `days` from mid-eclipse; unless `with_map`, the closest `fourier2`.

        `exposure_days` defaults to the spacing of the first two times.
        """
        orbit = Orbit(**self.planet.orbit)
        exposure = np.full(len(days), days[1] - days[0] if exposure_days is None else exposure_days)
        maps = np.column_stack([self.coefficients, np.eye(121)[0]])
        flux, disc = compute_planet_flux(orbit, days, exposure, maps).T
        if with_map:
            return flux
        series = disc[:, None] * build_fourier_basis(orbit.with_epoch(0.0).compute_apparent_state(days)[1], 2)
        return series @ np.linalg.lstsq(series, flux)[0]


def get_map_generator(seed: int) -> truths.MapGenerator:
    return truths.MAP_GENERATORS[seed % len(truths.MAP_GENERATORS)]


@cache
def _build_quadrature() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    points, weights = build_sphere_quadrature(80)
    return points, weights, evaluate_harmonics(points, 10)


def draw_true_map(planet: Planet, rng: np.random.Generator, seed: int) -> TrueMap:
    """Draw a map with the depth of `planet`, of the type that `seed` selects."""
    brightness = get_map_generator(seed)(rng)
    points, weights, harmonics = _build_quadrature()
    coefficients = brightness(points) * weights @ harmonics
    tilt = compute_axis_tilt(Orbit(**planet.orbit))
    scale = 1e-6 * planet.depth / (compute_phase_curves(np.zeros(1), tilt, 10) @ coefficients)
    return TrueMap(planet, scale * coefficients, scale * brightness(to_unit_vectors(_LAT, _LON)).ravel())
