"""The known maps that a simulation observes, and their depths, offsets and light curves."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from eclmap.errors import InputError
from eclmap.fitting.user_maps import compute_band_coefficients
from eclmap.geometry import MAX_LMAX
from eclmap.geometry.design import compute_axis_tilt, compute_phase_curves, integrate_design_matrix
from eclmap.geometry.harmonics import build_sphere_quadrature, evaluate_harmonics, to_unit_vectors
from eclmap.geometry.orbit import Orbit
from eclmap.io.map_table import read_map_table
from eclmap.maps.summary import compute_fixed_map_peaks
from eclmap.observation.bands import make_flat_band
from eclmap.study.schema import MapFile, Study

_CHUNK_SIZE = 20_000  # times per design matrix, which bounds memory use


@dataclass(frozen=True)
class _AnalyticMap(ABC):
    """A map with the same pattern in every channel."""

    depth: float  # ppm: the planet's flux at mid-eclipse

    @abstractmethod
    def compute_brightness(self, points: np.ndarray) -> np.ndarray:
        """Return the brightness (point,), in any unit, at the unit vectors `points` (point, 3)."""

    def compute_coefficients(self, orbit: Orbit) -> np.ndarray:
        """Return the map's coefficients (harmonic,) up to MAX_LMAX, in units of the stellar flux."""
        points, weights = build_sphere_quadrature(8 * MAX_LMAX)
        shape = self.compute_brightness(points) * weights @ evaluate_harmonics(points, MAX_LMAX)
        return shape * self.depth / compute_depths(orbit, shape)

    def compute_channel_maps(self, orbit: Orbit, band_edges: np.ndarray | None) -> np.ndarray:
        """Return coefficients (channel, harmonic) for `band_edges`, with depth proportional to wavelength."""
        scale = np.ones(1)
        if band_edges is not None:
            scale = (band_edges[1:] + band_edges[:-1]) / (band_edges[0] + band_edges[-1])
        return np.outer(scale, self.compute_coefficients(orbit))


@dataclass(frozen=True)
class Hotspot(_AnalyticMap):
    """A uniform floor plus a Gaussian in the angle from the hotspot's center. Angles are in degrees."""

    lon: float
    lat: float
    width: float  # the Gaussian's σ
    night: float  # the ratio of the floor to the peak

    def compute_brightness(self, points: np.ndarray) -> np.ndarray:
        cosine = points @ to_unit_vectors(np.array(self.lat), np.array(self.lon))
        spot = np.exp(-0.5 * (np.degrees(np.arccos(cosine.clip(-1, 1))) / self.width) ** 2)
        return self.night + (1 - self.night) * spot


@dataclass(frozen=True)
class EquilibriumMap(_AnalyticMap):
    """A dark night side, and a dayside of cos(θ)^`power` at the angle θ from the substellar point."""

    power: float

    def compute_brightness(self, points: np.ndarray) -> np.ndarray:
        return points[:, 2].clip(0) ** self.power


@dataclass(frozen=True)
class StudyMap:
    """A study's [[map]] used as the true map. Depths are in ppm, averaged over the channels."""

    study: Study
    entry: MapFile
    depth: float | None  # None leaves a temperature map unscaled
    default_depth: float  # for an intensity without a `depth`, since its unit is arbitrary

    def compute_channel_maps(self, orbit: Orbit, band_edges: np.ndarray | None) -> np.ndarray:
        """Return the coefficients (channel, harmonic) for `band_edges` (channel + 1,), in microns."""
        table = read_map_table(self.entry.file)
        if band_edges is None and (table.is_temperature or table.wavelength is not None):
            raise InputError(
                f"The flux of {self.entry.name} depends on the band. Give one, as in --band 3:5."
            )
        bands = [None] if band_edges is None else [make_flat_band(*pair) for pair in pairwise(band_edges)]
        maps = compute_band_coefficients(self.study, self.entry, table, bands)
        if self.depth is None and table.is_temperature:
            return maps
        if (unscaled_depth := compute_depths(orbit, maps).mean()) <= 0:
            raise InputError(f"The dayside of {self.entry.name} is dark. Longitude 0 must face the star.")
        return maps * (self.default_depth if self.depth is None else self.depth) / unscaled_depth


@dataclass(frozen=True)
class PrecomputedMap:
    """The result of another map's `compute_channel_maps`, for repeated simulations with the same bands."""

    maps: np.ndarray  # (channel, harmonic)

    def compute_channel_maps(self, orbit: Orbit, band_edges: np.ndarray | None) -> np.ndarray:
        return self.maps


TrueMap = Hotspot | EquilibriumMap | StudyMap | PrecomputedMap


def compute_depths(orbit: Orbit, maps: np.ndarray) -> np.ndarray:
    """Return the mid-eclipse flux (…) of `maps` (…, harmonic), in ppm."""
    return 1e6 * maps @ compute_phase_curves(np.zeros(1), compute_axis_tilt(orbit), MAX_LMAX)[0]


def compute_true_offsets(coefficients: np.ndarray) -> dict[str, float]:
    """Return the offsets and hotspot position, in degrees, of the map `coefficients` (harmonic,)."""
    return {estimate.quantity: estimate.median for estimate in compute_fixed_map_peaks(coefficients)}


def compute_planet_flux(
    orbit: Orbit, days_since_epoch: np.ndarray, exposure: np.ndarray, coefficients: np.ndarray
) -> np.ndarray:
    """Return the flux (time, …) of `coefficients` (harmonic, …), averaged over `exposure` (time,) days."""
    chunks = [slice(start, start + _CHUNK_SIZE) for start in range(0, len(days_since_epoch), _CHUNK_SIZE)]
    orbit = orbit.with_epoch(0.0)
    return np.concatenate(
        [
            integrate_design_matrix(orbit, days_since_epoch[chunk], exposure[chunk], MAX_LMAX) @ coefficients
            for chunk in chunks
        ]
    )
