"""The flux of each harmonic that the star occults, by Green's theorem.

Lengths are in planet radii, the observer is on the z axis and the star is centered on the x axis, so only the
cosine harmonics contribute. With ρ and φ polar on the sky, ∬ Y dA = ∮ G(ρ) cos(mφ) dφ, where G is Y's radial
primitive. The boundary is an arc of the planet's limb, which has a closed form, and an arc of the star's.
"""

from functools import cache

import numpy as np
from numpy.polynomial.chebyshev import chebfit, chebpts1, chebvander
from numpy.polynomial.legendre import leggauss

from eclmap.geometry.harmonics import compute_polar_factors, compute_powers, get_degrees_and_orders

# Both integrands are analytic, so these give an accuracy of 1e-13 at lmax 10.
_NODE_COUNT = 18
_CHEBYSHEV_DEGREE = 23


def compute_disc_flux(lmax: int) -> np.ndarray:
    """Return the disc-integrated flux (harmonic,) up to `lmax`. The uniform map's flux is 1."""
    return 2 * _compute_limb_primitive(lmax) * (get_degrees_and_orders(lmax)[1] == 0)


def compute_occulted_flux(separation: np.ndarray, radius: float, lmax: int) -> np.ndarray:
    """Return the flux (separation, harmonic) occulted by a star whose limb crosses the planet's disc.

    The `separation` of their centers and the star's `radius`, which must exceed 1, are in planet radii.
    """
    _, order = get_degrees_and_orders(lmax)
    distance = separation[:, None]
    gap = np.clip(distance - radius, -1, 1)
    half_chord = np.sqrt((1 - gap) * (1 + gap))
    # ψ runs along the star's limb. Writing sin(ψ/2) = max_sine · sin(u) removes the square root in z.
    max_sine = half_chord / (2 * np.sqrt(distance * radius))
    nodes, weights = _build_unit_quadrature()
    u = nodes * np.pi / 2

    def compute_limb_point(sine: np.ndarray) -> np.ndarray:
        return gap + 2 * radius * sine * (sine + 1j * np.sqrt(1 - sine**2))

    sine = max_sine * np.sin(u)
    jacobian = radius * (gap - 2 * distance * sine**2) * np.pi * max_sine * np.cos(u) / np.sqrt(1 - sine**2)
    integrand = compute_powers(compute_limb_point(sine), lmax).real * (jacobian * weights)
    moments = integrand.transpose(1, 0, 2) @ chebvander(2 * half_chord * np.cos(u) - 1, _CHEBYSHEV_DEGREE)
    star_arc = moments.reshape(len(moments), -1) @ _fit_primitive_series(lmax)

    intersection_angle = np.angle(compute_limb_point(max_sine))
    planet_arc = (
        _compute_limb_primitive(lmax)
        * (intersection_angle * np.sinc(np.arange(lmax + 1) * intersection_angle / np.pi))[:, np.abs(order)]
    )
    return 2 / np.pi * (planet_arc - star_arc) * (order >= 0)


@cache
def _build_unit_quadrature() -> tuple[np.ndarray, np.ndarray]:
    nodes, weights = leggauss(_NODE_COUNT)
    return (nodes + 1) / 2, weights / 2


def _compute_reduced_primitive(z: np.ndarray, lmax: int) -> np.ndarray:
    """Return G / ρ^(|m| + 2), shaped (z, harmonic), which is smooth in `z` from limb to center."""
    m = np.abs(get_degrees_and_orders(lmax)[1])
    s, weights = _build_unit_quadrature()
    inner = 1 - (1 - z[:, None]) * s**2
    integrand = compute_polar_factors(inner, lmax) * s[:, None] ** (m + 1) * (1 + inner[..., None]) ** (m / 2)
    return 2 * np.einsum("zsh,zs->zh", integrand, inner * weights) / (1 + z[:, None]) ** (m / 2 + 1)


@cache
def _fit_primitive_series(lmax: int) -> np.ndarray:
    """Return the Chebyshev coefficients of the reduced primitive in 2z − 1, in one row block per |m|."""
    nodes = chebpts1(_CHEBYSHEV_DEGREE + 1)
    series = chebfit(nodes, _compute_reduced_primitive((nodes + 1) / 2, lmax), _CHEBYSHEV_DEGREE)
    return np.vstack([series * (np.abs(get_degrees_and_orders(lmax)[1]) == m) for m in range(lmax + 1)])


@cache
def _compute_limb_primitive(lmax: int) -> np.ndarray:
    return _compute_reduced_primitive(np.zeros(1), lmax)[0]
