"""The grid of cells on which positivity is enforced, and their visibility during an observation."""

from functools import cache

import numpy as np

from eclmap.geometry.harmonics import build_intensity_matrix

CELL_DEGREES = 7.5
LATITUDES = np.arange(-90 + CELL_DEGREES / 2, 90, CELL_DEGREES)
LONGITUDES = np.arange(-180 + CELL_DEGREES / 2, 180, CELL_DEGREES)


def compute_min_view_angle(longitudes: np.ndarray, sub_observer: np.ndarray) -> np.ndarray:
    """Return the degrees from each of `longitudes` (degrees) to the nearest of `sub_observer` (radians)."""
    view_longitudes = np.sort(np.degrees(sub_observer) % 360)
    view_longitudes = np.concatenate([view_longitudes[-1:] - 360, view_longitudes, view_longitudes[:1] + 360])
    wrapped = longitudes % 360
    next_index = np.searchsorted(view_longitudes, wrapped)
    return np.minimum(view_longitudes[next_index] - wrapped, wrapped - view_longitudes[next_index - 1])


def compute_visible_mask(sub_observer: np.ndarray) -> np.ndarray:
    """Return a mask over LONGITUDES of the cells that are ever partly within 90° of the observer.

    `sub_observer` (time,) is the sub-observer longitude, in radians.
    """
    return compute_min_view_angle(LONGITUDES, sub_observer) <= 90 + CELL_DEGREES / 2


@cache
def compute_cell_intensity(lmax: int) -> np.ndarray:
    """Return the intensity (longitude, latitude, harmonic) at the cell centers, up to degree `lmax`."""
    return build_intensity_matrix(LATITUDES, LONGITUDES[:, None], lmax)
