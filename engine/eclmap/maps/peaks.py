"""The location of each posterior draw's peak: a grid search, refined by one Newton step.

`draws` is (draw, parameter), and `maps` is (parameter, harmonic) up to degree `lmax`.
"""

from functools import cache

import numpy as np
from numpy.polynomial.legendre import leggauss

from eclmap.geometry.design import compute_phase_curves
from eclmap.geometry.harmonics import build_intensity_matrix, to_unit_vectors

HOTSPOT_RADIUS = 60.0  # degrees from the substellar point
_LONGITUDES = np.linspace(-90, 90, 121)
_SEARCH_STEP = 5.0  # degrees between the points of the hotspot's search grid
_SEARCH_AXIS = np.arange(-HOTSPOT_RADIUS - _SEARCH_STEP, HOTSPOT_RADIUS + 1.5 * _SEARCH_STEP, _SEARCH_STEP)
_BLOCK_SIZE = 250  # draws per block, so that their maps fit in the CPU cache


def compute_hemisphere_flux(longitudes: np.ndarray, lmax: int) -> np.ndarray:
    """Return the flux (longitude, harmonic) for an equatorial observer at each of `longitudes` (degrees)."""
    return compute_phase_curves(np.radians(longitudes), 0.0, lmax)


def compute_meridian_intensity(longitudes: np.ndarray, lmax: int) -> np.ndarray:
    """Return the cos(latitude)-weighted mean intensity (longitude, harmonic) at `longitudes` (degrees)."""
    nodes, weights = leggauss(2 * lmax + 8)
    weights = weights * np.cos(nodes * np.pi / 2)
    return weights @ build_intensity_matrix(90 * nodes, longitudes[:, None], lmax) / weights.sum()


def locate_offsets(draws: np.ndarray, maps: np.ndarray, lmax: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return the peaks of `compute_hemisphere_flux` and of `compute_meridian_intensity`, in that order.

    Each is a pair of arrays (draw,): degrees east, and whether the peak is on the search boundary at ±90°.
    """
    peaks = []
    for profile in _compute_profiles(lmax):
        matrix = profile[:, 1:] @ maps[:, 1:].T
        peak_index = _find_brightest(draws, matrix)
        center_index = peak_index.clip(1, len(_LONGITUDES) - 2)
        left, center, right = (
            np.einsum("ij,ij->i", matrix.take(center_index + neighbor, axis=0), draws)
            for neighbor in (-1, 0, 1)
        )
        on_boundary = peak_index != center_index
        shift = (right - left) / np.maximum(2 * (2 * center - left - right), 1e-30)
        peaks.append(
            (_LONGITUDES[peak_index] + np.where(on_boundary, 0, shift) * np.diff(_LONGITUDES)[0], on_boundary)
        )
    return peaks


def locate_hotspot(
    draws: np.ndarray, maps: np.ndarray, lmax: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Locate each draw's brightest point within HOTSPOT_RADIUS of the substellar point.

    Return arrays (draw,): degrees east, degrees north, and whether it is on the boundary or not a maximum.
    """
    intensity, search_indices = _compute_search_grid(lmax)
    matrix = intensity[:, 1:] @ maps[:, 1:].T
    peak_index = _find_brightest(draws, matrix[search_indices])
    neighbor_offsets = (np.arange(-1, 2)[:, None] * len(_SEARCH_AXIS) + np.arange(-1, 2)).ravel()
    patches = matrix[search_indices[:, None] + neighbor_offsets]
    patch = (patches[peak_index] @ draws[..., None]).T.reshape(3, 3, -1)
    # One Newton step on the 3 × 3 patch, whose axes are latitude and longitude.
    gradient_north = (patch[2, 1] - patch[0, 1]) / 2
    gradient_east = (patch[1, 2] - patch[1, 0]) / 2
    curvature_north = 2 * patch[1, 1] - patch[2, 1] - patch[0, 1]
    curvature_east = 2 * patch[1, 1] - patch[1, 2] - patch[1, 0]
    mixed_derivative = (patch[2, 2] - patch[2, 0] - patch[0, 2] + patch[0, 0]) / 4
    determinant = curvature_north * curvature_east - mixed_derivative**2
    is_peak = (determinant > 0) & (curvature_east > 0)
    step_scale = np.where(is_peak, _SEARCH_STEP / np.where(is_peak, determinant, 1), 0)
    row, column = np.divmod(search_indices[peak_index], len(_SEARCH_AXIS))
    lat_step = step_scale * (curvature_east * gradient_north + mixed_derivative * gradient_east)
    lon_step = step_scale * (curvature_north * gradient_east + mixed_derivative * gradient_north)
    lat = _SEARCH_AXIS[row] + lat_step.clip(-2 * _SEARCH_STEP, 2 * _SEARCH_STEP)
    lon = _SEARCH_AXIS[column] + lon_step.clip(-2 * _SEARCH_STEP, 2 * _SEARCH_STEP)
    return lon, lat, ~is_peak | ~_is_within_radius(lat, lon)


def _find_brightest(draws: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Return the index (draw,) of each draw's brightest row of `matrix` (location, parameter).

    `matrix` must omit the degree-0 harmonic, which shifts no peak. Single precision is then sufficient.
    """
    single_matrix = matrix.T.astype(np.float32, order="C")
    single_draws = draws.astype(np.float32)
    starts = range(0, len(draws), _BLOCK_SIZE)
    return np.concatenate(
        [(single_draws[start : start + _BLOCK_SIZE] @ single_matrix).argmax(axis=1) for start in starts]
    )


def _is_within_radius(lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    return to_unit_vectors(lat, lon)[..., 2] > np.cos(np.radians(HOTSPOT_RADIUS - 1e-6))


@cache
def _compute_profiles(lmax: int) -> tuple[np.ndarray, np.ndarray]:
    return compute_hemisphere_flux(_LONGITUDES, lmax), compute_meridian_intensity(_LONGITUDES, lmax)


@cache
def _compute_search_grid(lmax: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the search grid's intensity (point, harmonic), and the indices within HOTSPOT_RADIUS."""
    intensity = build_intensity_matrix(_SEARCH_AXIS[:, None], _SEARCH_AXIS, lmax).reshape(
        len(_SEARCH_AXIS) ** 2, -1
    )
    return intensity, np.flatnonzero(_is_within_radius(_SEARCH_AXIS[:, None], _SEARCH_AXIS))
