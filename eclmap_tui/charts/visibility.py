"""The time-integrated visibility of each part of the planet's surface."""

import numpy as np

from eclmap.store.selection import Selection
from eclmap_tui.charts.cached_results import CachedResults
from eclmap_tui.charts.primitives import MapImage


def compute_visibility(results: CachedResults, selection: Selection, image: MapImage) -> np.ndarray:
    """Return each pixel's foreshortening, summed over the points outside totality, with a maximum of 1.

    The result has the shape of `image.values`. The observer is assumed to be in the equatorial plane.
    """
    curve = results.get_curve(selection)
    rows, columns = image.values.shape
    hours = curve["hours"][curve["used"] & (curve["region"] != "total")]
    # The planet rotates eastward, so the sub-observer longitude decreases with time.
    sub_observer_lon = -2 * np.pi * hours / (24 * results.get_orbit(selection).period)
    lon = np.radians(np.linspace(*image.longitudes, 2 * columns + 1)[1::2])
    lat = np.radians(np.linspace(-90, 90, 2 * rows + 1)[1::2])
    visibility = np.outer(
        np.cos(lat), [np.cos(pixel_lon - sub_observer_lon).clip(0).sum() for pixel_lon in lon]
    )
    return visibility / visibility.max()
