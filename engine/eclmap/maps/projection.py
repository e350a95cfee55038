"""Projection of values on a latitude-longitude grid onto the spherical harmonics."""

import numpy as np
from scipy.interpolate import CubicSpline

from eclmap.geometry import MAX_LMAX
from eclmap.geometry.harmonics import build_fourier_basis, evaluate_harmonics, to_unit_vectors

# Along either axis a harmonic is a Fourier series of order MAX_LMAX, determined by its values at _NODES.
_NODES = np.linspace(0, 360, 2 * MAX_LMAX + 1, endpoint=False)
_SAMPLE_COUNT = 4320  # per integral: three per cell of the finest accepted grid


class HarmonicProjection:
    """The integrals of a cubic spline through gridded values against every harmonic up to MAX_LMAX.

    `lat` and `lon` are ascending, in degrees, and `lon` contains each meridian once.
    """

    def __init__(self, lat: np.ndarray, lon: np.ndarray) -> None:
        fraction = (np.arange(_SAMPLE_COUNT) + 0.5) / _SAMPLE_COUNT
        sample_lat = 180 * fraction - 90
        sample_lon = 360 * fraction
        area = np.cos(np.radians(sample_lat))
        lon_identity = np.eye(len(lon))
        lat_spline = CubicSpline(lat, np.eye(len(lat)))
        lon_spline = CubicSpline(
            np.r_[lon, lon[0] + 360], np.r_[lon_identity, lon_identity[:1]], bc_type="periodic"
        )
        self._lat_weights = _compute_node_weights(sample_lat) * area / area.sum() @ lat_spline(sample_lat)
        self._lon_weights = _compute_node_weights(sample_lon) / _SAMPLE_COUNT @ lon_spline(sample_lon)
        self._harmonics = evaluate_harmonics(to_unit_vectors(_NODES[:, None], _NODES), MAX_LMAX)

    def compute_coefficients(self, brightness: np.ndarray) -> np.ndarray:
        """Return the coefficients (harmonic,) of `brightness` (latitude, longitude), π × intensity."""
        return np.tensordot(self._lat_weights @ brightness @ self._lon_weights.T, self._harmonics)


def _compute_node_weights(angles: np.ndarray) -> np.ndarray:
    """Return the weights (node, angle) that interpolate a Fourier series at `angles`, in degrees."""
    node_basis, angle_basis = (
        build_fourier_basis(np.radians(values), MAX_LMAX) for values in (_NODES, angles)
    )
    return np.linalg.solve(node_basis.T, angle_basis.T)
