"""Medians and intervals of a map's quantities."""

from dataclasses import dataclass

import numpy as np

from eclmap.geometry import MAX_LMAX
from eclmap.maps.cells import LONGITUDES
from eclmap.maps.peaks import compute_meridian_intensity, locate_hotspot, locate_offsets

QUANTILES = (0.5, 0.16, 0.84, 0.025, 0.975)
# If a larger fraction of the draws is on the search boundary, the boundary would set a peak's 68% interval.
_MAX_BOUNDARY_FRACTION = 0.16
_RELATIVE_TOLERANCE = 1e-6  # a smaller relative variation or singular value is rounding error
# A peak's sensitivity is its shift, in degrees, per unit relative change of the map within the model's basis.
# A free dipole's is one radian. Below about a quarter of that, the basis and not the data set the peak.
_MIN_SENSITIVITY = 15.0
_PERTURBATION = 0.05  # of the map's contrast: the step of the central differences
_PEAK_NAMES = ("hemisphere_offset", "offset", "hotspot_lon", "hotspot_lat")


@dataclass(frozen=True)
class Estimate:
    """A quantity's median and its 68% and 95% intervals, in the quantity's unit. NaN means undefined."""

    quantity: str
    median: float
    low: float
    high: float
    low95: float
    high95: float
    upper_limit: float = np.nan  # set only where a flux, or the flux behind a temperature, is not detected


UNDEFINED_PEAKS = [Estimate(name, *[np.nan] * len(QUANTILES)) for name in _PEAK_NAMES]


def compute_quantiles(draws: np.ndarray) -> np.ndarray:
    """Return QUANTILES (..., quantile) of `draws` (..., draw). np.quantile is several times slower."""
    sorted_draws = np.sort(draws, axis=-1)
    position = np.array(QUANTILES) * (draws.shape[-1] - 1)
    index = position.astype(int)
    lower = sorted_draws[..., index]
    return lower + (position - index) * (sorted_draws[..., index + 1] - lower)


def summarize_draws(quantity: str, draws: np.ndarray, on_boundary: np.ndarray | None = None) -> Estimate:
    """Return the Estimate of `quantity` from `draws` (draw,); NaN if too many are `on_boundary`."""
    is_defined = on_boundary is None or on_boundary.mean() <= _MAX_BOUNDARY_FRACTION
    return Estimate(quantity, *(compute_quantiles(draws) if is_defined else np.full(len(QUANTILES), np.nan)))


def estimate_peaks(draws: np.ndarray, maps: np.ndarray, lmax: int) -> list[Estimate]:
    """Return the Estimates of the two offsets and the hotspot's coordinates, in degrees east or north.

    `draws` is (draw, parameter) and `maps` is (parameter, harmonic). A quantity that the basis `maps`
    cannot vary is NaN, since its narrow interval would reflect the basis and not the data.
    """
    sensitivities = compute_peak_sensitivities(draws.mean(axis=0) @ maps, maps, lmax)
    return [
        measured if sensitivity >= _MIN_SENSITIVITY else undefined
        for measured, undefined, sensitivity in zip(
            _summarize_peaks(draws, maps, lmax), UNDEFINED_PEAKS, sensitivities, strict=True
        )
    ]


def compute_peak_sensitivities(coefficients: np.ndarray, maps: np.ndarray, lmax: int) -> np.ndarray:
    """Return each peak's sensitivity at the map `coefficients` (harmonic,), within the span of `maps`.

    It is the norm of the quantity's gradient over orthonormal maps, times the norm of the map's non-uniform
    part. The hotspot's less sensitive coordinate is taken with the other held constant: a basis that can only
    move the hotspot along one curve measures one coordinate, and implies the other.
    """
    _, singular_values, directions = np.linalg.svd(maps[:, 1:], full_matrices=False)
    directions = directions[singular_values > _RELATIVE_TOLERANCE * singular_values[0]]
    if len(directions) < 2:
        return np.zeros(len(_PEAK_NAMES))
    center = directions @ coefficients[1:]
    steps = _PERTURBATION * np.linalg.norm(center) * np.eye(len(center))
    peaks = _locate_peaks(
        np.vstack([center + steps, center - steps]), np.pad(directions, ((0, 0), (1, 0))), lmax
    )
    forward, backward = np.hsplit(np.array([degrees for degrees, _ in peaks]), 2)
    gradients = (forward - backward) / (2 * _PERTURBATION)
    weaker, stronger = 2 + np.argsort(np.linalg.norm(gradients[2:], axis=1))
    gradients[weaker] -= gradients[stronger] * np.linalg.lstsq(gradients[[stronger]].T, gradients[weaker])[0]
    return np.linalg.norm(gradients, axis=1)


def compute_fixed_map_peaks(coefficients: np.ndarray) -> list[Estimate]:
    """Return `estimate_peaks` for one fixed map, with `coefficients` (harmonic,) up to MAX_LMAX."""
    if np.ptp(compute_meridian_intensity(LONGITUDES, MAX_LMAX) @ coefficients) <= _RELATIVE_TOLERANCE * abs(
        coefficients[0]
    ):
        return UNDEFINED_PEAKS
    return _summarize_peaks(np.ones((2, 1)), coefficients[None] / np.abs(coefficients).max(), MAX_LMAX)


def _locate_peaks(draws: np.ndarray, maps: np.ndarray, lmax: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return, for each of _PEAK_NAMES, arrays (draw,) of degrees and of whether it is on the boundary."""
    lon, lat, on_boundary = locate_hotspot(draws, maps, lmax)
    return [*locate_offsets(draws, maps, lmax), (lon, on_boundary), (lat, on_boundary)]


def _summarize_peaks(draws: np.ndarray, maps: np.ndarray, lmax: int) -> list[Estimate]:
    return [
        summarize_draws(name, *peak)
        for name, peak in zip(_PEAK_NAMES, _locate_peaks(draws, maps, lmax), strict=True)
    ]
