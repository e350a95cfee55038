"""Real spherical harmonics in starry's convention, and their rotations.

Harmonic (l, m) has index l² + l + m and a mean square of 1 over the sphere, without the Condon–Shortley sign.
"""

from functools import cache

import numpy as np
from numpy.polynomial.legendre import leggauss


@cache
def get_degrees_and_orders(lmax: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the degree l and the order m of every harmonic up to `lmax`, each shaped (harmonic,)."""
    index = np.arange((lmax + 1) ** 2)
    degree = np.sqrt(index).astype(int)
    return degree, index - degree**2 - degree


def compute_polar_factors(z: np.ndarray, lmax: int) -> np.ndarray:
    """Return the polynomials Q(`z`), shaped (..., harmonic), for which Y = Q(z) · Re or Im (x + iy)^|m|."""
    factors = np.empty(((lmax + 1) ** 2, *z.shape))
    sectoral_factor = 1.0
    for m in range(lmax + 1):
        if m:
            sectoral_factor *= np.sqrt((2 * m + 1) / (2 * m) * (2 if m == 1 else 1))
        previous = np.zeros_like(z)
        current = np.full_like(z, sectoral_factor)
        previous_gain = 1.0
        for degree in range(m, lmax + 1):
            if degree > m:
                gain = ((4 * degree**2 - 1) / (degree**2 - m**2)) ** 0.5
                previous, current, previous_gain = (
                    current,
                    gain * (z * current - previous / previous_gain),
                    gain,
                )
            factors[degree**2 + degree + m] = factors[degree**2 + degree - m] = current
    return np.moveaxis(factors, 0, -1)


def evaluate_harmonics(points: np.ndarray, lmax: int) -> np.ndarray:
    """Return every harmonic up to `lmax` at the unit vectors `points` (..., 3), shaped (..., harmonic)."""
    _, order = get_degrees_and_orders(lmax)
    azimuthal = ((points[..., :1] + 1j * points[..., 1:2]) ** np.arange(lmax + 1))[..., np.abs(order)]
    return compute_polar_factors(points[..., 2], lmax) * np.where(order < 0, azimuthal.imag, azimuthal.real)


def to_unit_vectors(lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    """Return unit vectors (..., 3) for `lat` and `lon` in degrees: x east, y north, z at longitude 0."""
    lat, lon = np.broadcast_arrays(np.radians(lat), np.radians(lon))
    return np.stack([np.cos(lat) * np.sin(lon), np.sin(lat), np.cos(lat) * np.cos(lon)], axis=-1)


def build_intensity_matrix(lat: np.ndarray, lon: np.ndarray, lmax: int) -> np.ndarray:
    """Return each harmonic's intensity at `lat` and `lon`, in degrees, shaped (..., harmonic).

    A uniform map of flux 1 has intensity 1/π.
    """
    return evaluate_harmonics(to_unit_vectors(lat, lon), lmax) / np.pi


@cache
def build_sphere_quadrature(degree: int) -> tuple[np.ndarray, np.ndarray]:
    """Return points (n, 3) and weights that average any polynomial up to `degree` over the sphere exactly."""
    z, weights = leggauss(degree // 2 + 1)
    lon = np.linspace(0, 360, degree + 1, endpoint=False)
    points = to_unit_vectors(np.degrees(np.arcsin(z))[:, None], lon).reshape(-1, 3)
    return points, np.repeat(weights / (2 * len(lon)), len(lon))


def build_harmonic_rotation(matrix: np.ndarray, lmax: int) -> np.ndarray:
    """Return D (harmonic, harmonic) such that Y(matrix @ n) = Y(n) @ D, for the 3 × 3 rotation `matrix`."""
    points, weights = build_sphere_quadrature(2 * lmax)
    original, rotated = evaluate_harmonics(np.stack([points, points @ matrix.T]), lmax)
    degree, _ = get_degrees_and_orders(lmax)
    return (original.T * weights) @ rotated * (degree[:, None] == degree)


def rotate_about_z(values: np.ndarray, angle: np.ndarray, lmax: int) -> np.ndarray:
    """Return `values` (row, harmonic) with each row rotated about z by its `angle`, in radians."""
    _, order = get_degrees_and_orders(lmax)
    phasors = compute_powers(np.exp(1j * angle), lmax)[np.abs(order)].T
    opposite_order_indices = np.arange(len(order)) - 2 * order
    return values * phasors.real - values[:, opposite_order_indices] * np.sign(order) * phasors.imag


def build_fourier_basis(angle: np.ndarray, order: int) -> np.ndarray:
    """Return 1, cos θ, sin θ, cos 2θ, … at each `angle` θ in radians, shaped (angle, 2·order + 1)."""
    phasors = compute_powers(np.exp(1j * angle), order)
    columns = np.empty((2 * order + 1, len(angle)))
    columns[0] = 1
    columns[1::2] = phasors[1:].real
    columns[2::2] = phasors[1:].imag
    return columns.T


def compute_powers(values: np.ndarray, max_power: int) -> np.ndarray:
    """Return `values` to the powers 0 … `max_power` on a new first axis; faster than np.vander."""
    powers = np.empty((max_power + 1, *values.shape), values.dtype)
    powers[0] = 1
    for power in range(max_power):
        np.multiply(powers[power], values, out=powers[power + 1])
    return powers
