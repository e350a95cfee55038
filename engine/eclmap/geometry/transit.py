"""The starlight that the planet occults in transit, under quadratic limb darkening.

The star's intensity is a sum of 1, μ and μ², where μ = √(1 − r²). By Green's theorem the occulted part of μⁿ
is ∮ G(r) dφ around the overlap of the two discs, with G = (1 − μⁿ⁺²)/(n + 2). That boundary is an arc of the
star's limb, where G is constant, and an arc of the planet's, which is integrated numerically.
"""

import numpy as np
from numpy.polynomial.legendre import leggauss

from eclmap.geometry.design import compute_exposure_nodes
from eclmap.geometry.orbit import Orbit

_NODES, _WEIGHTS = leggauss(24)  # accurate to 1e-9 of the star's flux
_POWERS = np.arange(3)
# A transit is ten times as deep as an eclipse, so its kinks need more nodes per exposure.
_EXPOSURE_OVERSAMPLING = 2


def compute_occulted_starlight(orbit: Orbit, times: np.ndarray, exposure: np.ndarray) -> np.ndarray:
    """Return the occulted fraction (time, 3) of a star whose intensity is 1, μ or μ².

    Each value is averaged over `exposure` (time,), centered on `times`. Both are in days.
    """
    occulted = np.zeros((len(times), len(_POWERS)))
    for offset, weight in zip(*compute_exposure_nodes(orbit, exposure, _EXPOSURE_OVERSAMPLING), strict=True):
        (x, y, z), _ = orbit.compute_apparent_state(times + offset * exposure)
        separation = np.hypot(x, y)
        in_transit = (z > 0) & (separation < 1 + orbit.rp_rs)
        occulted[in_transit] += weight * _integrate_overlap(
            np.maximum(separation[in_transit], 1e-12), orbit.rp_rs
        )
    return occulted


def compute_flux_fractions(u1: float, u2: float) -> np.ndarray:
    """Return the fractions of stellar flux in 1, μ and μ², for the intensity 1 − u1·(1 − μ) − u2·(1 − μ)²."""
    flux = np.array([1 - u1 - u2, u1 + 2 * u2, -u2]) / (_POWERS + 2)
    return flux / flux.sum()


def compute_limb_darkening(flux_fractions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return u1 and u2 for `flux_fractions` (…, 3). This inverts `compute_flux_fractions`."""
    weights = flux_fractions * (_POWERS + 2)
    _, linear, quadratic = np.moveaxis(weights, -1, 0) / weights.sum(axis=-1)
    return linear + 2 * quadratic, -quadratic


def _integrate_overlap(separation: np.ndarray, radius: float) -> np.ndarray:
    distance = separation[:, None]
    # Half of each arc's angle, measured at the center of that arc's disc.
    planet_arc = np.arccos(np.clip((distance**2 + radius**2 - 1) / (2 * distance * radius), -1, 1))
    star_arc = np.arccos(np.clip((1 + distance**2 - radius**2) / (2 * distance), -1, 1))
    # Spacing the nodes by a sine smooths the root that μ has where the arcs meet.
    node_angles = (_NODES + 1) * np.pi / 4
    projection = distance * radius * np.cos(planet_arc * np.sin(node_angles))
    mu = np.sqrt(np.maximum(1 - distance**2 - radius**2 + 2 * projection, 0))
    jacobian = (radius**2 - projection) * planet_arc * np.cos(node_angles) * _WEIGHTS * np.pi / 4
    # (1 − μⁿ⁺²)/r², in a form that holds at the star's center.
    reduced_primitives = (np.ones_like(mu), mu + 1 / (1 + mu), 1 + mu**2)
    return (
        np.column_stack([np.sum(primitive * jacobian, axis=1) for primitive in reduced_primitives]) + star_arc
    ) / np.pi
