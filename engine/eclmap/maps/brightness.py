"""The brightness of a fitted map on a latitude-longitude grid, and averaged along meridians.

Brightness is π × intensity: the planet-to-star flux of a uniform planet with that intensity. It is in ppm,
or in kelvin if a temperature scale is given. Longitudes that are never visible are NaN.
"""

from functools import lru_cache
from math import isqrt

import numpy as np

from eclmap.geometry.harmonics import build_intensity_matrix
from eclmap.maps.cells import CELL_DEGREES, LONGITUDES
from eclmap.maps.peaks import compute_meridian_intensity
from eclmap.maps.summary import compute_quantiles
from eclmap.maps.temperature import TemperatureScale

_BLOCK_SIZE = 32  # grid points per block, so that their draws fit in the CPU cache


def compute_cell_centers(subdivisions: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the latitudes and longitudes, in degrees, of the grid with `subdivisions` per cell side."""
    step = CELL_DEGREES / subdivisions
    return np.arange(-90 + step / 2, 90, step), np.arange(-180 + step / 2, 180, step)


def compute_surface_matrix(maps: np.ndarray, subdivisions: int) -> np.ndarray:
    """Return the brightness (latitude, longitude, parameter) of each of `maps` (parameter, harmonic)."""
    return _compute_grid_harmonics(subdivisions, isqrt(maps.shape[1]) - 1) @ maps.T


def compute_meridian_matrix(maps: np.ndarray, subdivisions: int) -> np.ndarray:
    """Return the cos(latitude)-weighted mean brightness (longitude, parameter) of each of `maps`."""
    return (
        np.pi
        * compute_meridian_intensity(compute_cell_centers(subdivisions)[1], isqrt(maps.shape[1]) - 1)
        @ maps.T
    )


def compute_brightness(
    matrix: np.ndarray, parameters: np.ndarray, visible_mask: np.ndarray, scale: TemperatureScale | None
) -> np.ndarray:
    """Return the brightness (…) for `parameters` (parameter,), in kelvin if `scale` is given, else ppm.

    `matrix` (…, parameter) is from `compute_surface_matrix` or `compute_meridian_matrix`, and
    `visible_mask` from `cells.compute_visible_mask`.
    """
    return _to_display_units(matrix @ parameters, visible_mask, scale)


def compute_brightness_interval(
    matrix: np.ndarray, draws: np.ndarray, visible_mask: np.ndarray, scale: TemperatureScale | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the 16% and 84% quantiles of `compute_brightness` over `draws` (draw, parameter)."""
    visible = _upsample_mask(visible_mask, matrix.shape[-2])
    visible_rows = matrix[..., visible, :].reshape(-1, matrix.shape[-1])
    bounds = np.zeros((2, *matrix.shape[:-1]))
    blocks = [
        compute_quantiles(visible_rows[start : start + _BLOCK_SIZE] @ draws.T)[:, 1:3]
        for start in range(0, len(visible_rows), _BLOCK_SIZE)
    ]
    bounds[..., visible] = np.vstack(blocks).T.reshape(*bounds.shape[:-1], -1)
    low, high = _to_display_units(bounds, visible_mask, scale)
    return low, high


def compute_brightness_uncertainty(
    matrix: np.ndarray, draws: np.ndarray, visible_mask: np.ndarray, scale: TemperatureScale | None
) -> np.ndarray:
    """Return half the width of `compute_brightness_interval`: 1σ for a Gaussian posterior."""
    low, high = compute_brightness_interval(matrix, draws, visible_mask, scale)
    return (high - low) / 2


def compute_variance_fractions(singular_values: np.ndarray) -> np.ndarray:
    """Return each eigencurve's fraction of the variance, from all the `singular_values` of its lmax."""
    return singular_values**2 / np.sum(singular_values**2)


@lru_cache(maxsize=4)  # a figure uses a few degrees, and the finest grid of degree 10 takes 28 MB
def _compute_grid_harmonics(subdivisions: int, lmax: int) -> np.ndarray:
    lat, lon = compute_cell_centers(subdivisions)
    return np.pi * build_intensity_matrix(lat[:, None], lon, lmax)


def _to_display_units(
    flux: np.ndarray, visible_mask: np.ndarray, scale: TemperatureScale | None
) -> np.ndarray:
    return np.where(
        _upsample_mask(visible_mask, flux.shape[-1]),
        scale.to_temperature(flux) if scale else 1e6 * flux,
        np.nan,
    )


def _upsample_mask(visible_mask: np.ndarray, longitude_count: int) -> np.ndarray:
    return np.repeat(visible_mask, longitude_count // len(LONGITUDES))
