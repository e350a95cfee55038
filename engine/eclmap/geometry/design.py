"""The design matrix: the planet's light curve for each harmonic."""

from functools import lru_cache

import numpy as np
from numpy.polynomial.legendre import leggauss
from numpy.typing import ArrayLike

from eclmap.errors import InputError, require_integer
from eclmap.geometry import MAX_LMAX
from eclmap.geometry.contacts import compute_contacts
from eclmap.geometry.harmonics import build_fourier_basis, build_harmonic_rotation, rotate_about_z
from eclmap.geometry.occultation import compute_disc_flux, compute_occulted_flux
from eclmap.geometry.orbit import Orbit

_Z_TO_NORTH = np.array([[0.0, 1, 0], [0, 0, 1], [1, 0, 0]])
_BLOCK_SIZE = 256  # partially occulted times per block, which keeps the quadrature's arrays in cache


def design_matrix(orbit: Orbit, times: ArrayLike, lmax: int) -> np.ndarray:
    """Return the planet's flux (time, harmonic) at `times` (days) for each harmonic up to `lmax`."""
    times = np.atleast_1d(np.asarray(times, dtype=float))
    if times.ndim != 1 or not np.isfinite(times).all():
        raise InputError(f"times (shape {times.shape}) must be a one-dimensional array of finite numbers.")
    lmax = require_integer("lmax", lmax)
    if not 0 <= lmax <= MAX_LMAX:
        raise InputError(f"lmax = {lmax} must lie between 0 and {MAX_LMAX}.")
    (x, y, z), longitude = orbit.compute_apparent_state(times)
    tilt = compute_axis_tilt(orbit)
    flux = compute_phase_curves(longitude, tilt, lmax)
    radius = 1 / orbit.rp_rs
    separation = np.where(z < 0, np.hypot(x, y) * radius, np.inf)
    flux[separation <= radius - 1] = 0.0
    partial_indices = np.flatnonzero((separation > radius - 1) & (separation < radius + 1))
    for start in range(0, len(partial_indices), _BLOCK_SIZE):
        rows = partial_indices[start : start + _BLOCK_SIZE]
        occulted_flux = compute_occulted_flux(separation[rows], radius, lmax)
        sky_flux = rotate_about_z(occulted_flux, np.arctan2(-y[rows], -x[rows]), lmax)
        flux[rows] -= _to_planet_frame(sky_flux, longitude[rows], tilt, lmax)
    return flux


def integrate_design_matrix(orbit: Orbit, times: np.ndarray, exposure: np.ndarray, lmax: int) -> np.ndarray:
    """Return the design matrix (time, harmonic) averaged over `exposure` (time,), centered on `times`.

    `times` and `exposure` are in days.
    """
    if not exposure.any():
        return design_matrix(orbit, times, lmax)
    flux = np.zeros((len(times), (lmax + 1) ** 2))
    for offset, weight in zip(*compute_exposure_nodes(orbit, exposure), strict=True):
        flux += weight * design_matrix(orbit, times + offset * exposure, lmax)
    return flux


def compute_exposure_nodes(
    orbit: Orbit, exposure: np.ndarray, oversampling: int = 1
) -> tuple[np.ndarray, np.ndarray]:
    """Return Gauss–Legendre nodes and weights that average a light curve over `exposure` (days).

    Nodes are offsets from mid-exposure, as fractions of the exposure. `oversampling` multiplies the node
    density that an eclipse needs.
    """
    # The light curve has kinks at the contacts, so the nodes must resolve an ingress.
    node_count = (
        min(3 + int(oversampling * 24 * exposure.max() / compute_contacts(orbit).ingress_duration), 101)
        if exposure.any()
        else 1
    )
    nodes, weights = leggauss(node_count)
    return nodes / 2, weights / 2


def compute_axis_tilt(orbit: Orbit) -> float:
    """Return the sub-observer latitude of `orbit`, in radians."""
    return float(np.radians(90 - orbit.inc)) if orbit.spin_axis == "orbit" else 0.0


def compute_phase_curves(longitude: np.ndarray, tilt: float, lmax: int) -> np.ndarray:
    """Return the unocculted flux (longitude, harmonic) up to `lmax`.

    `longitude` and `tilt` are the sub-observer longitude and latitude, in radians.
    """
    return build_fourier_basis(longitude, lmax) @ _compute_phase_coefficients(tilt, lmax)


@lru_cache(maxsize=64)
def _compute_phase_coefficients(tilt: float, lmax: int) -> np.ndarray:
    nodes = np.linspace(0, 2 * np.pi, 2 * lmax + 1, endpoint=False)
    flux = _to_planet_frame(compute_disc_flux(lmax)[None], nodes, tilt, lmax)
    return np.linalg.solve(build_fourier_basis(nodes, lmax), flux)


def _to_planet_frame(sky_flux: np.ndarray, longitude: np.ndarray, tilt: float, lmax: int) -> np.ndarray:
    to_polar, to_planet = _build_frame_rotations(tilt, lmax)
    return rotate_about_z(sky_flux @ to_polar, longitude, lmax) @ to_planet


@lru_cache(maxsize=64)
def _build_frame_rotations(tilt: float, lmax: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the rotations into and out of the frame whose z is the spin axis.

    In that frame, the planet's spin mixes only the orders m and −m.
    """
    cos = np.cos(tilt)
    sin = np.sin(tilt)
    sky_to_planet = np.array([[1, 0, 0], [0, cos, sin], [0, -sin, cos]])
    return build_harmonic_rotation(_Z_TO_NORTH.T @ sky_to_planet, lmax), build_harmonic_rotation(
        _Z_TO_NORTH, lmax
    )
