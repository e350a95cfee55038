"""The harmonics of a planet with a dark night side, whose edge at the terminator a power law would shrink."""

import numpy as np

from eclmap.geometry import MAX_LMAX
from eclmap.geometry.harmonics import get_degrees_and_orders


def compute_dayside_harmonics(exponent: float) -> np.ndarray:
    """Return the harmonics of max(cos θ, 0)^`exponent`, scaled to a uniform term of 1.

    θ is the angle from the substellar point, so only the order 0 is non-zero. For p = `exponent`, the
    integrals I(l) = ∫₀¹ μᵖ Pₗ(μ) dμ obey I(l) = I(l − 2) (p − l + 2) / (p + l + 1).
    """
    integrals = [1.0, (exponent + 1) / (exponent + 2)]
    for degree in range(2, MAX_LMAX + 1):
        integrals.append(integrals[-2] * (exponent - degree + 2) / (exponent + degree + 1))
    degrees, orders = get_degrees_and_orders(MAX_LMAX)
    return np.where(orders == 0, np.sqrt(2 * degrees + 1) * np.array(integrals)[degrees], 0.0)
